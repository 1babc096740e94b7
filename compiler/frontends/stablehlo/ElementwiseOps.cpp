#include "compiler/frontends/stablehlo/ElementwiseOps.h"

using namespace mlir;

namespace tenon::stablehlo {
namespace {

/// Integers that are ordered as IEEE 754's totalOrder orders `x`.
Tensor totalOrderKey(Tensor x) {
  const ElementInfo &format = info(x.element());
  // These have no integer of their width, or no sign bit of the usual meaning.
  if (format.bits < 8 || format.nonFinite == NonFinite::NanNegativeZero || format.mantissaBits == 0)
    x = x.atLeastF32();
  unsigned width = info(x.element()).bits;
  Tensor bits = x.bitcast(IntegerType::get(x.getContext(), width));
  Tensor magnitudeMask = scalarLike(bits, APInt::getSignedMaxValue(width));
  return where(bits < 0, bits ^ magnitudeMask, bits);
}

/// The one real number that every element of `tensor` is known to be; otherwise null.
TypedAttr knownScalar(Value tensor) {
  ElementsAttr splat = ttir::splatValue(tensor);
  if (!splat || isa<ComplexType>(elementOf(tensor)))
    return {};
  return scalarOf(elementOf(tensor), elementBits(splat, 0));
}

/// False for NaN, and for +0 against -0.
bool inOrder(const APFloat &min, const APFloat &max) {
  return min < max || (min == max && min.isNegative() >= max.isNegative());
}

/// Moves bits between unsigned integers, or bools, of two widths. The low bits come first.
Tensor regroupBits(Lowering &b, Tensor x, Type to) {
  int fromBits = info(x.element()).bits, toBits = info(to).bits;
  if (fromBits < toBits) {
    Tensor shifts = b.iota(toBits / fromBits, 0, to) * fromBits;
    return b.reduce(Kind::Add, x.to(to) << shifts, x.axis(-1));
  }
  Tensor shifts = b.iota(fromBits / toBits, 0, x.element()) * toBits;
  Tensor pieces = x.unsqueeze(-1) >> shifts;
  // A cast to bool would look at the higher bits too.
  if (toBits == 1)
    pieces = pieces & 1;
  return pieces.to(to);
}

Tensor bitcastWidths(Lowering &b, Tensor x, Type to) {
  if (auto complex = dyn_cast<ComplexType>(to)) {
    // In memory, both types are a run of floats.
    Tensor floats = b.concat({real(x).unsqueeze(-1), imag(x).unsqueeze(-1)}, x.rank());
    Tensor pairs = bitcastWidths(b, floats, complex.getElementType());
    return makeComplex(pairs.slice(-1, 0, 1).squeeze(-1), pairs.slice(-1, 1, 2).squeeze(-1));
  }
  auto raw = [&](Type element) {
    return element.isInteger(1) ? element : b.unsignedType(info(element).bits);
  };
  return regroupBits(b, x.bitcast(raw(x.element())), raw(to)).bitcast(to);
}

} // namespace

bool checkRow(Checker &c, Operation *op, Kind kind) {
  Value first = op->getOperand(0), result = op->getResult(0);
  Type element = elementOf(first), expected = resultElementType(kind, element);
  EltwiseResult gives = info(kind).result;
  bool makesComplex = gives == EltwiseResult::Complex;
  StringRef elementLabel = gives == EltwiseResult::Same ? "C1" : makesComplex ? "C3" : "C2";
  return c.require("I1", info(kind).accepts(*toElementType(expressedType(element))),
                   "it is not defined for elements of ", element) &&
         c.type("C1", "rhs", op->getOperands().drop_front(), first) &&
         c.shape(makesComplex ? "C2" : "C1", "the result", result, shapeOf(first)) &&
         (!expected || c.element(elementLabel, "the result", result, expected));
}

Lowered lowerRow(Lowering &b, Operation *op, Kind kind) {
  return b.elementwise(kind, op->getOperands(), elementOf(op->getResult(0)));
}

bool CompareOp::check(Checker &c) {
  using enum ComparisonType;
  const ElementInfo &element = info(expressedType(elementOf(getLhs())));
  ComparisonType given = getCompareType().value_or(NOTYPE);
  ComparisonType natural = element.isFloat() || element.isComplex() ? FLOAT
                           : element.isSigned()                     ? SIGNED
                                                                    : UNSIGNED;
  return c.element("C1", "rhs", getRhs(), elementOf(getLhs())) &&
         c.shape("C2", "rhs", getRhs(), shapeOf(getLhs())) &&
         c.shape("C2", "the result", getResult(), shapeOf(getLhs())) &&
         c.element("", "the result", getResult(), IntegerType::get(getContext(), 1)) &&
         c.require("C3",
                   given == NOTYPE || given == natural ||
                       (given == TOTALORDER && element.isFloat()),
                   "compare_type ", stringifyComparisonType(given), " does not suit elements of ",
                   elementOf(getLhs()));
}

Lowered CompareOp::lower(Lowering &b) {
  static constexpr std::array kinds{Kind::Eq, Kind::Ne, Kind::Ge, Kind::Gt, Kind::Le, Kind::Lt};
  Values operands(getOperands());
  if (getCompareType() == ComparisonType::TOTALORDER)
    for (Value &operand : operands)
      operand = totalOrderKey({b, operand});
  return b.elementwise(kinds[static_cast<size_t>(getComparisonDirection())], operands);
}

bool SelectOp::check(Checker &c) {
  return c.element("I1", "pred", getPred(), IntegerType::get(getContext(), 1)) &&
         (rankOf(getPred()) == 0 ||
          c.shape("C1", "pred, unless of rank 0,", getPred(), shapeOf(getOnTrue()))) &&
         c.type("C2", "on_false", getOnFalse(), getOnTrue()) &&
         c.type("C2", "the result", getResult(), getOnTrue());
}

Lowered SelectOp::lower(Lowering &b) { return b.elementwise(Kind::Where, getOperands()); }

bool ClampOp::check(Checker &c) {
  Shape shape = shapeOf(getOperand());
  return (rankOf(getMin()) == 0 || c.shape("C1", "min, unless of rank 0,", getMin(), shape)) &&
         (rankOf(getMax()) == 0 || c.shape("C2", "max, unless of rank 0,", getMax(), shape)) &&
         c.element("C3", "each bound", {getMin(), getMax()}, elementOf(getOperand())) &&
         c.type("C4", "the result", getResult(), getOperand());
}

Lowered ClampOp::lower(Lowering &b) {
  TypedAttr min = knownScalar(getMin()), max = knownScalar(getMax());
  if (min && max && inOrder(exactValue(min), exactValue(max)))
    return b.clamp(getOperand(), min, max);
  return clip(Tensor(b, getOperand()), Tensor(b, getMin()), Tensor(b, getMax()));
}

bool BitcastConvertOp::check(Checker &c) {
  const ElementInfo &from = info(storageType(elementOf(getOperand())));
  const ElementInfo &to = info(storageType(elementOf(getResult())));
  int narrow = std::min(from.bits, to.bits), wide = std::max(from.bits, to.bits);
  Value pieces = from.bits < to.bits ? getOperand() : getResult();
  Value whole = from.bits < to.bits ? getResult() : getOperand();
  return c.require("C2", from.isComplex() == to.isComplex(),
                   "the operand and the result must both be complex, or neither") &&
         c.require("C1", wide % narrow == 0, wide, " bits are no multiple of ", narrow) &&
         c.shape("C1", pieces == getResult() ? "the result" : "the operand", pieces,
                 narrow == wide ? Shape(shapeOf(whole)) : join({shapeOf(whole), wide / narrow}));
}

Lowered BitcastConvertOp::lower(Lowering &b) {
  Type to = elementOf(getResult());
  int fromBits = info(elementOf(getOperand())).bits, toBits = info(to).bits;
  if (fromBits == toBits)
    return Tensor(b, getOperand()).bitcast(to);
  if (fromBits == 6 || toBits == 6)
    return emitOpError("is not supported between a 6-bit float and a type of another width");
  return bitcastWidths(b, {b, getOperand()}, to);
}

} // namespace tenon::stablehlo

#include "compiler/frontends/stablehlo/ElementwiseOps.inc"
