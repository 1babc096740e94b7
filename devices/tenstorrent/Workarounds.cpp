#include "devices/tenstorrent/Workarounds.h"

#include "devices/tenstorrent/Call.h"
#include "runtime/ops/Ops.h"

#include <algorithm>

namespace tenon::device {

using namespace runtime;
using enum ElementType;

namespace {

constexpr std::string_view binaryOps = "add subtract multiply divide eq ne lt le gt ge logical_and "
                                       "logical_or logical_xor maximum minimum pow bitwise_and "
                                       "bitwise_or bitwise_xor";

bool toHost(Call &call, bool isAffected) {
  if (isAffected)
    call.hostBecause = "a workaround";
  return isAffected;
}

/// Gives the call f32 where it has bf16, whose values that holds exactly.
void widen(Call &call) {
  for (std::string &operand : call.operands)
    operand = "ttnn.typecast(" + operand + ", ttnn.float32)";
  call.gives = F32;
}

bool broadcastsOperands(const Call &call) {
  return call.command.op_as_EltwiseOp() &&
         std::ranges::any_of(call.inputs, [&](const TensorType &input) {
           return input.shape != call.output.shape;
         });
}

bool hasOddRows(const TensorType &type) {
  return deviceType(type.element) == deviceType(BF16) &&
         (type.rank() == 0 || type.shape.back() % 2 == 1);
}

bool avoidOddRows(Call &call) {
  if (call.is("embedding"))
    return toHost(call, hasOddRows(call.output));
  bool isOdd = std::ranges::any_of(call.inputs, hasOddRows);
  if (call.is("slice")) {
    const auto &slice = *call.command.op_as_DataMovementOp()->params_as_SliceOpParams();
    isOdd |= hasOddRows(call.output);
    // Only bf16 can be sliced in steps.
    if (std::any_of(slice.steps()->begin(), slice.steps()->end(),
                    [](int64_t step) { return step > 1; }))
      return toHost(call, isOdd);
    isOdd |=
        call.gives != F32 && call.output.rank() > 0 && readDims(slice.begins()).back() % 2 == 1;
  } else if (!call.is("broadcast") && !broadcastsOperands(call)) {
    return false;
  }
  if (isOdd)
    widen(call);
  return isOdd;
}

bool padWindows(Call &call) {
  const auto *conv = call.command.op_as_ConvolutionOp();
  if (!call.is("conv2d max_pool2d"))
    return false;
  const auto &p = conv ? *conv->padding() : *call.command.op_as_PoolingOp()->padding();
  if (std::all_of(p.begin(), p.end(), std::logical_not()))
    return false;
  call.operands[0] = join("pad(", call.operands[0], ", [[0, 0], ", pythonList({p[0], p[2]}), ", ",
                          pythonList({p[1], p[3]}), ", [0, 0]], ", conv ? "0.0" : "-math.inf", ')');
  call.parameters[0] = "padding=[0, 0, 0, 0]";
  return true;
}

constexpr Workaround registry[] = {
    {"odd-bf16-rows",
     "Repeating, slicing or looking up bf16 rows of odd width misaligns addresses.", "", "0.59",
     avoidOddRows},
    {"broadcast", "Most elementwise ops refuse operands that broadcast.", "", "0.59",
     [](Call &call) {
       if (!broadcastsOperands(call) || toHost(call, call.gives == I32))
         return !call.hostBecause.empty();
       for (size_t i = 0; i < call.inputs.size(); ++i)
         if (call.inputs[i].shape != call.output.shape)
           call.operands[i] =
               "broadcast(" + call.operands[i] + ", " + pythonList(call.output.shape) + ')';
       return true;
     }},
    {"legacy-binary", "The default kernels of binary ops do not build in conda-forge's package.",
     "", "0.59",
     [](Call &call) {
       if (call.is(binaryOps))
         call.parameters.emplace_back("use_legacy=True");
       return call.is(binaryOps);
     }},
    {"composite-binary",
     "Some ops always use the binary kernels that do not build in conda-forge's package.", "",
     "0.59",
     [](Call &call) {
       return toHost(call, call.is("where cbrt fmod atan2 cosh sinh acosh asinh atanh lgamma "
                                   "digamma bitwise_or bitwise_xor"));
     }},
    {"coarse-functions", "tanh errs by 0.14, and expm1 by 5%.", "", "0.59",
     [](Call &call) { return toHost(call, call.is("tanh expm1")); }},
    {"stalled-functions", "sigmoid_accurate and bitwise_not never end on the simulator.", "",
     "0.59",
     [](Call &call) {
       if (!call.is("sigmoid_accurate"))
         return toHost(call, call.is("bitwise_not"));
       call.before = "ttnn.reciprocal(ttnn.add(ttnn.exp(";
       call.function = "ttnn.neg";
       call.after = "), 1.0, use_legacy=True))";
       return true;
     }},
    {"integer-clamp", "A clamp of integers returns floats, and loses their low bits.", "", "0.59",
     [](Call &call) { return toHost(call, call.is("clamp") && call.gives == I32); }},
    {"clamp-nan", "A clamp turns NaN into one of its bounds.", "", "0.59",
     [](Call &call) { return toHost(call, call.is("clamp") && call.gives != I32); }},
    {"window-padding", "Convolution and pooling read other values where they should pad.", "",
     "0.59", padWindows},
};

} // namespace

std::span<const Workaround> workarounds() { return registry; }

void requireKnown(const Disabled &disabled) {
  for (const std::string &name : disabled)
    if (std::ranges::find(registry, name, &Workaround::name) == std::end(registry))
      fail("there is no workaround `", name, "`; `tenon workarounds` lists them");
}

} // namespace tenon::device
