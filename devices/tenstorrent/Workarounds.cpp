#include "devices/tenstorrent/Workarounds.h"

#include "devices/tenstorrent/Call.h"
#include "devices/tenstorrent/Functions.h"
#include "runtime/ops/Ops.h"

#include <algorithm>

namespace tenon::device {

using namespace runtime;
using enum ElementType;

namespace {

// A release that was not tested is assumed to have the defects of the tested one before it.
constexpr Release condaPackage{0, 59}, beforeFix{0, 80}, notFixed{INT32_MAX, 0};

//===--- Calls that a helper replaces ---===//

bool decline(Call &) { return false; }

/// The helpers are in tt_bits.py, tt_movement.py and tt_layers.py.
bool callExactHelper(Call &call) {
  call.replaceBy(join("exact_", call.name()));
  return true;
}

/// The formulas are in tt_functions.py.
bool useFormula(Call &call) {
  call.operands.emplace(call.operands.begin(), call.name());
  call.replaceBy("keeping_nan");
  return true;
}

bool compareBits(Call &call) {
  call.gives = Bool;
  if (call.is("nez"))
    return callExactHelper(call);
  call.operands.insert(call.operands.begin(), pythonString(call.name()));
  call.replaceBy("compare");
  return true;
}

bool avoidCompositeBinary(Call &call) {
  // A formula would lose the remainder of a large quotient, and the poles of the gamma functions.
  if (call.is("fmod lgamma digamma"))
    return false;
  return call.is("where bitwise_or bitwise_xor") ? callExactHelper(call) : useFormula(call);
}

bool stalls(const Call &call) { return call.is("bitwise_not attention"); }

bool avoidStall(Call &call) {
  if (!call.is("attention"))
    return callExactHelper(call);
  call.replaceBy("attention_in_steps");
  call.gives = F32;
  return true;
}

bool isInteger(ElementType type) { return type == I32 || type == U32; }

bool clampsIntegers(const Call &call) { return call.is("clamp") && isInteger(call.gives); }

bool dropsNan(const Call &call) {
  return call.is("clamp maximum minimum") && !isInteger(call.gives);
}

bool choosesBf16(const Call &call) { return call.is("where") && call.gives == BF16; }

bool compares(const Call &call) { return call.is("eq ne lt le gt ge nez"); }

bool castsI32(const Call &call) {
  return call.is("typecast") && call.inputs[0].element != Bool &&
         (call.inputs[0].element == I32 || call.gives == I32);
}

bool negatesIntegers(const Call &call) { return call.is("neg sign") && call.gives == I32; }

/// No few ops give these.
bool isHardIntegerOp(const Call &call) {
  return call.is("multiply square bitwise_left_shift logical_right_shift");
}

bool computesOnIntegers(const Call &call) {
  return (call.is("abs maximum minimum") || isHardIntegerOp(call)) && isInteger(call.gives);
}

bool avoidIntegerOp(Call &call) { return !isHardIntegerOp(call) && callExactHelper(call); }

bool changesLayout(const Call &call) {
  bool isWide = call.gives == F32 || isInteger(call.gives);
  return isWide && call.is("broadcast pad permute slice concat conv2d");
}

bool moveWords(Call &call) {
  // These two ask for themselves, since other helpers need them.
  return call.is("broadcast pad") || callExactHelper(call);
}

bool normalizesPartOfATile(const Call &call) {
  return call.is("layer_norm rms_norm") && call.output.shape.back() % tileWidth != 0;
}

//===--- Calls that get other operands or parameters ---===//

bool broadcastsOperands(const Call &call) {
  return call.command.op_as_EltwiseOp() &&
         std::ranges::any_of(call.inputs, [&](const TensorType &input) {
           return input.shape != call.output.shape;
         });
}

bool broadcastFirst(Call &call) {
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

bool movesOddRows(const Call &call) {
  bool readsOddRows = std::ranges::any_of(call.inputs, hasOddRows);
  if (call.is("embedding"))
    return hasOddRows(call.output);
  if (call.is("slice")) {
    const auto &slice = *call.command.op_as_DataMovementOp()->params_as_SliceOpParams();
    bool beginsOdd = deviceType(call.gives) == deviceType(BF16) && call.output.rank() > 0 &&
                     readDims(slice.begins()).back() % 2 == 1;
    return readsOddRows || hasOddRows(call.output) || beginsOdd;
  }
  return readsOddRows && (call.is("broadcast") || broadcastsOperands(call));
}

/// Gives the call f32 where it has bf16, whose values that holds exactly.
bool widen(Call &call) {
  // TT-NN has it only for bf16.
  if (call.is("embedding"))
    return false;
  for (std::string &operand : call.operands)
    operand = "cast(" + operand + ", ttnn.float32)";
  call.gives = F32;
  return true;
}

bool useLegacyKernel(Call &call) {
  call.parameters.emplace_back("use_legacy=True");
  return true;
}

bool takesSoftmaxOfF32(const Call &call) {
  return call.is("attention_in_steps") || (call.is("softmax") && call.gives == F32);
}

bool subtractMaximumFirst(Call &call) {
  // The other helper asks for itself.
  if (call.is("softmax"))
    call.operands[0] = "less_row_maximum(" + call.operands[0] + ')';
  return true;
}

bool addsBias(const Call &call) { return call.is("linear"); }

/// Given a grid, `linear` adds the bias in the product's own kernel.
bool fuseBias(Call &call) {
  call.parameters.emplace_back("core_grid=device.core_grid");
  return true;
}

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
    {"clamp-nan", "clamp, maximum and minimum turn NaN into the other operand.", "51470 53860",
     notFixed, dropsNan, callExactHelper},
    {"integer-clamp", "A clamp of integers may pass through floats, and lose their low bits.",
     "21352 51498", notFixed, clampsIntegers, callExactHelper},
    {"bf16-nan",
     "The choice of where, clamp, maximum or minimum becomes infinite if it is a NaN of bf16.", "",
     notFixed, choosesBf16, callExactHelper},
    {"integer-casts", "A cast from NaN to i32 is not 0, and the least i32 may be lost.", "",
     notFixed, castsI32, callExactHelper},
    {"integer-signs", "neg and sign take an i32 for a float.", "", notFixed, negatesIntegers,
     callExactHelper},
    {"integer-ops", "Ops on integers lose the least i32, and their products and shifts fail.",
     "20852", beforeFix, computesOnIntegers, avoidIntegerOp},
    {"subtracting-comparisons",
     "Comparisons subtract, which fails for infinities, NaN and overflow.", "", beforeFix, compares,
     compareBits},
    {"composite-binary",
     "Some ops always use the binary kernels that do not build in conda-forge's package.", "",
     beforeFix, nullptr, avoidCompositeBinary},
    {"coarse-functions", "tanh errs by 0.14, expm1 by 5%, and sigmoid is 0 below -5.", "",
     beforeFix, nullptr, useFormula},
    {"stalled-functions",
     "bitwise_not and flash attention have instructions at which the simulator stops.", "",
     beforeFix, stalls, avoidStall},
    {"padded-norms", "Norms count the padding of a row that does not fill its tiles.", "",
     beforeFix, normalizesPartOfATile, decline},
    {"odd-bf16-rows",
     "Repeating, slicing or looking up bf16 rows of odd width misaligns addresses.", "", beforeFix,
     movesOddRows, widen},
    {"narrowing-layouts", "Moving or convolving f32 gives it f16's range, and moving i32 fails.",
     "", beforeFix, changesLayout, moveWords},
    {"broadcast", "Most elementwise ops refuse operands that broadcast.", "", beforeFix,
     broadcastsOperands, broadcastFirst},
    {"legacy-binary", "The default kernels of binary ops do not build in conda-forge's package.",
     "", condaPackage, nullptr, useLegacyKernel},
    {"separate-bias", "linear adds its bias by an op that gives f32 the range of f16.", "",
     beforeFix, addsBias, fuseBias},
    {"coarse-maximum",
     "softmax subtracts only 11 bits of a row's maximum, so a large one gives zeros.", "", notFixed,
     takesSoftmaxOfF32, subtractMaximumFirst},
    {"window-padding", "Convolution and pooling read other values where they should pad.", "",
     beforeFix, padsWindows, padFirst},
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

std::string Workaround::releases() const {
  return last == notFixed ? "every release" : "releases up to " + last.str();
}

std::span<const Workaround> workarounds() { return registry; }

void requireKnown(const Disabled &disabled) {
  for (const std::string &name : disabled)
    if (std::ranges::find(registry, name, &Workaround::name) == std::end(registry))
      fail("there is no workaround `", name, "`; `tenon workarounds` lists them");
}

bool Setup::uses(const Workaround &workaround) const {
  // A build from source calls itself 0.0, and is most likely new.
  Release known = release == Release{} ? testedReleases.back() : release;
  return known <= workaround.last && std::ranges::find(disabled, workaround.name) == disabled.end();
}

std::vector<std::string> Setup::workaroundNames() const {
  std::vector<std::string> names;
  for (const Workaround &workaround : registry)
    if (uses(workaround))
      names.emplace_back(workaround.name);
  return names;
}

void applyWorkarounds(Call &call, const Setup &setup) {
  for (const Workaround &workaround : registry) {
    if (!call.declinedBecause.empty() || call.isReplaced)
      return;
    if (!setup.uses(workaround) || !needs(call, workaround))
      continue;
    call.workarounds.emplace_back(workaround.name);
    if (!workaround.rewrite(call))
      call.declinedBecause = workaround.reason;
  }
}

} // namespace tenon::device
