#include "device/Workarounds.h"

#include "device/Call.h"
#include "runtime/Error.h"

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
     "Repeating or looking up bf16 rows of odd width writes to misaligned addresses.", "", "0.59",
     [](Call &call) {
       if (!(call.is("broadcast") || broadcastsOperands(call)) || call.gives == F32 ||
           call.gives == I32 || std::ranges::none_of(call.inputs, hasOddRows))
         return toHost(call, call.is("embedding") && hasOddRows(call.output));
       widen(call);
       return true;
     }},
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
     "Ops that TT-NN makes of binary ops do not build in conda-forge's package, and have no legacy "
     "form.",
     "", "0.59", [](Call &call) { return toHost(call, call.is("where")); }},
    {"integer-clamp", "A clamp of integers returns floats, and loses their low bits.", "", "0.59",
     [](Call &call) { return toHost(call, call.is("clamp") && call.gives == I32); }},
    {"clamp-nan", "A clamp turns NaN into one of its bounds.", "", "0.59",
     [](Call &call) {
       if (!call.is("clamp") || call.gives == I32)
         return false;
       // The logarithm is NaN for a NaN, and otherwise 0.
       call.before = "ttnn.add(";
       call.after = ", ttnn.log(ttnn.sign(ttnn.add(ttnn.neg(ttnn.isnan(" + call.operands[0] +
                    ")), 0.5, use_legacy=True))), use_legacy=True)";
       return true;
     }},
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
