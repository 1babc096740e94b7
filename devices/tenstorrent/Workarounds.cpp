#include "devices/tenstorrent/Workarounds.h"

#include "devices/tenstorrent/Call.h"
#include "devices/tenstorrent/Functions.h"
#include "runtime/ops/Ops.h"

#include <algorithm>

namespace tenon::device {

using namespace runtime;
using enum ElementType;

namespace {

bool broadcastsOperands(const Call &call) {
  return call.command.op_as_EltwiseOp() &&
         std::ranges::any_of(call.inputs, [&](const TensorType &input) {
           return input.shape != call.output.shape;
         });
}

bool broadcastFirst(Call &call) {
  if (call.gives == I32)
    return false;
  for (size_t i = 0; i < call.inputs.size(); ++i)
    if (call.inputs[i].shape != call.output.shape)
      call.operands[i] =
          "broadcast(" + call.operands[i] + ", " + pythonList(call.output.shape) + ')';
  return true;
}

bool hasOddRows(const TensorType &type) {
  return deviceType(type.element) == deviceType(BF16) &&
         (type.rank() == 0 || type.shape.back() % 2 == 1);
}

const fb::SliceOpParams &sliceOf(const Call &call) {
  return *call.command.op_as_DataMovementOp()->params_as_SliceOpParams();
}

bool slicesInSteps(const Call &call) {
  return call.is("slice") && std::ranges::any_of(readDims(sliceOf(call).steps()),
                                                 [](int64_t step) { return step > 1; });
}

bool movesOddRows(const Call &call) {
  bool readsOddRows = std::ranges::any_of(call.inputs, hasOddRows);
  if (call.is("embedding"))
    return hasOddRows(call.output);
  if (call.is("slice")) {
    bool beginsOdd = !slicesInSteps(call) && call.gives != F32 && call.output.rank() > 0 &&
                     readDims(sliceOf(call).begins()).back() % 2 == 1;
    return readsOddRows || hasOddRows(call.output) || beginsOdd;
  }
  return readsOddRows && (call.is("broadcast") || broadcastsOperands(call));
}

/// Gives the call f32 where it has bf16, whose values that holds exactly.
bool widen(Call &call) {
  // TT-NN has these only for bf16.
  if (call.is("embedding") || slicesInSteps(call))
    return false;
  for (std::string &operand : call.operands)
    operand = "ttnn.typecast(" + operand + ", ttnn.float32)";
  call.gives = F32;
  return true;
}

bool useLegacyKernel(Call &call) {
  call.parameters.emplace_back("use_legacy=True");
  return true;
}

/// `1 / (exp(-x) + 1)`
bool spellOutSigmoid(Call &call) {
  if (!call.is("sigmoid_accurate"))
    return false;
  call.before = "ttnn.reciprocal(ttnn.add(ttnn.exp(";
  call.function = "ttnn.neg";
  call.after = "), 1.0, use_legacy=True))";
  return true;
}

bool clampsIntegers(const Call &call) { return call.is("clamp") && call.gives == I32; }
bool clampsFloats(const Call &call) { return call.is("clamp") && call.gives != I32; }

Dims windowPadding(const Call &call) {
  if (const auto *convolution = call.command.op_as_ConvolutionOp())
    return readDims(convolution->padding());
  return readDims(call.command.op_as_PoolingOp()->padding());
}

bool padsWindows(const Call &call) {
  return call.is("conv2d max_pool2d") && windowPadding(call) != Dims(4, 0);
}

bool padFirst(Call &call) {
  Dims padding = windowPadding(call);
  int64_t top = padding[0], left = padding[1], bottom = padding[2], right = padding[3];
  std::string_view fill = call.is("conv2d") ? "0.0" : "-math.inf";
  call.operands[0] = join("pad(", call.operands[0], ", [[0, 0], ", pythonList({top, bottom}), ", ",
                          pythonList({left, right}), ", [0, 0]], ", fill, ')');
  call.parameters[0] = "padding=[0, 0, 0, 0]";
  return true;
}

constexpr Workaround registry[] = {
    {"odd-bf16-rows",
     "Repeating, slicing or looking up bf16 rows of odd width misaligns addresses.", "", "0.59",
     movesOddRows, widen},
    {"broadcast", "Most elementwise ops refuse operands that broadcast.", "", "0.59",
     broadcastsOperands, broadcastFirst},
    {"legacy-binary", "The default kernels of binary ops do not build in conda-forge's package.",
     "", "0.59", nullptr, useLegacyKernel},
    {"composite-binary",
     "Some ops always use the binary kernels that do not build in conda-forge's package.", "",
     "0.59"},
    {"coarse-functions", "tanh errs by 0.14, and expm1 by 5%.", "", "0.59"},
    {"stalled-functions", "sigmoid_accurate and bitwise_not never end on the simulator.", "",
     "0.59", nullptr, spellOutSigmoid},
    {"integer-clamp", "A clamp of integers returns floats, and loses their low bits.", "", "0.59",
     clampsIntegers},
    {"clamp-nan", "A clamp turns NaN into one of its bounds.", "", "0.59", clampsFloats},
    {"window-padding", "Convolution and pooling read other values where they should pad.", "",
     "0.59", padsWindows, padFirst},
};

constexpr bool listsOnlyKnownWorkarounds(const ElementwiseFunction &function) {
  return !anyWord(function.workarounds, [](std::string_view name) {
    const Workaround *found = std::ranges::find(registry, name, &Workaround::name);
    return found == std::end(registry) || found->isNeededBy;
  });
}
static_assert(std::ranges::all_of(elementwiseFunctions, listsOnlyKnownWorkarounds),
              "format/elementwise.toml lists a workaround that is unknown or finds its own calls");

bool needs(const Call &call, const Workaround &workaround) {
  if (workaround.isNeededBy)
    return workaround.isNeededBy(call);
  return isAmong(workaround.name, call.listedWorkarounds);
}

} // namespace

std::span<const Workaround> workarounds() { return registry; }

void requireKnown(const Disabled &disabled) {
  for (const std::string &name : disabled)
    if (std::ranges::find(registry, name, &Workaround::name) == std::end(registry))
      fail("there is no workaround `", name, "`; `tenon workarounds` lists them");
}

void applyWorkarounds(Call &call, const Disabled &disabled) {
  for (const Workaround &workaround : registry) {
    if (!call.hostBecause.empty())
      return;
    bool isDisabled = std::ranges::find(disabled, workaround.name) != disabled.end();
    if (isDisabled || !needs(call, workaround))
      continue;
    call.workarounds.emplace_back(workaround.name);
    bool staysOnDevice = workaround.rewrite && workaround.rewrite(call);
    if (!staysOnDevice)
      call.hostBecause = workaround.reason;
  }
}

} // namespace tenon::device
