#include "compiler/frontends/tosa/Converter.h"

using namespace mlir;

namespace tenon::tosa {
namespace {

using enum fb::EltwiseOpType;

/// The operators that are one TTIR op on the same operands.
constexpr std::pair<StringLiteral, Kind> sameMeaning[] = {
#include "format/TosaElementwise.inc"
};

Lowered lowerAs(Kind kind, Converter &b, Operation *op) {
  Converter::Values operands = leaves(op->getOperands());
  if (!info(kind).accepts(*toElementType(elementOf(operands.back()))))
    return b.error() << "does not take " << elementOf(operands.back());
  if (b.errorIf(!ttir::demandBroadcast(operands), "the operands do not broadcast"))
    return std::nullopt;
  if (isInt48(op->getOperand(0)) && (kind == LeadingZeros || kind == LogicalRightShift)) {
    // These would see the sign's extension. They get the 48 bits at the top of the i64 instead.
    Tensor top = Tensor(b, operands[0]) << 16;
    if (kind == LeadingZeros)
      return minimum(leadingZeros(top), 48);
    return top >> 16 >> Tensor(b, operands[1]);
  }
  return b.elementwise(kind, operands);
}

template <class Op, Kind kind>
Lowered lowerExtremum(Converter &b, Op op) {
  Lowered result = lowerAs(kind, b, op);
  Tensor x = b[op.getInput1()], y = b[op.getInput2()];
  if (!result || !ignoresNaN(op, x))
    return result;
  return where(isNaN(y), x, where(isNaN(x), y, Tensor(b, result->front())));
}

Lowered lowerClamp(Converter &b, ClampOp op) {
  Tensor x = b[op.getInput()];
  // The bounds of an unsigned tensor may be written as signless.
  auto bound = [&](Attribute value) {
    return scalarOf(elementOf(x), scalarBits(cast<TypedAttr>(value)).sext(info(elementOf(x)).bits));
  };
  TypedAttr min = bound(op.getMinVal());
  Tensor result = b.clamp(x, min, bound(op.getMaxVal()));
  return ignoresNaN(op, x) ? where(isNaN(x), scalarLike(x, scalarBits(min)), result) : result;
}

Lowered lowerCast(Converter &b, CastOp op) {
  Value x = b[op.getInput()];
  Type to = b.stored(op);
  Tensor result(b, ttir::ConvertOp::create(b.builder, b.location, typeOf(x).clone(to), x,
                                           b.legacyCasts ? "add_half" : "nearest_even",
                                           b.legacyCasts ? "saturate" : "wrap"));
  constexpr double limit = 0x1p47;
  bool saturates = isInt48(op) && (b.legacyCasts || !elementOf(x).isInteger());
  return saturates ? clip(result, -limit, limit - 1) : result;
}

Lowered lowerReciprocal(Converter &b, ReciprocalOp op) { return 1 / b[op.getInput1()]; }

Lowered lowerNegate(Converter &b, NegateOp op) {
  Tensor x = b[op.getInput1()];
  Type element = elementOf(x);
  if (!element.isInteger())
    return -x;
  Type wide = b.builder.getIntegerType(info(element).bits < 32 ? 32 : 64);
  Tensor zeroPoints = b.single(op.getInput1Zp()).to(wide) + b.single(op.getOutputZp()).to(wide);
  return (zeroPoints - x.to(wide)).saturateTo(element);
}

Lowered lowerShift(Converter &b, ArithmeticRightShiftOp op) {
  Lowered result = lowerAs(RightShift, b, op);
  if (!result || !op.getRound())
    return result;
  // A shift by zero drops no bit, and the logical shift by -1 gives none.
  Tensor x = b[op.getInput1()], count = b[op.getInput2()];
  return Tensor(b, result->front()) + ((x >> (count - 1)) & 1);
}

} // namespace

void addElementwiseRules(Rules &rules) {
  for (auto [name, kind] : sameMeaning)
    rules.byName[("tosa." + name).str()] = std::bind_front(lowerAs, kind);
  rules.add(lowerExtremum<MaximumOp, Maximum>, lowerExtremum<MinimumOp, Minimum>, lowerClamp,
            lowerCast, lowerReciprocal, lowerNegate, lowerShift);
}

} // namespace tenon::tosa
