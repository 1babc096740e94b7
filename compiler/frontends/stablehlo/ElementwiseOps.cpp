#include "compiler/frontends/stablehlo/ElementwiseOps.h"

using namespace mlir;

namespace tenon::stablehlo {
namespace {

Value bitcast(Lowering &b, Value input, Type element) {
  return b.elementwise(Kind::BitcastConvert, input, element);
}

/// Integers that are ordered as IEEE 754's totalOrder orders `input`.
Value totalOrderKey(Lowering &b, Value input) {
  const ElementInfo *element = &info(elementOf(input));
  // These have no integer of their width, or no sign bit of the usual meaning.
  if (element->bits < 8 || element->nonFinite == NonFinite::NanNegativeZero ||
      element->mantissaBits == 0) {
    input = b.cast(input, b.builder.getF32Type());
    element = &info(ElementType::F32);
  }
  Type integer = b.builder.getIntegerType(element->bits);
  Value bits = bitcast(b, input, integer);
  Value magnitude = b.scalar(integer, APInt::getSignedMaxValue(element->bits));
  Value negative = b.elementwise(Kind::Lt, {bits, b.scalar(integer, 0.0)});
  return b.elementwise(Kind::Where,
                       {negative, b.elementwise(Kind::BitwiseXor, {bits, magnitude}), bits});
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
Value regroupBits(Lowering &b, Value input, Type to) {
  Type from = elementOf(input);
  int fromBits = info(from).bits, toBits = info(to).bits;
  auto shifts = [&](Type wide, int64_t count, int step) {
    return b.elementwise(Kind::Multiply, {b.iota(count, 0, wide), b.scalar(wide, step)});
  };
  if (fromBits < toBits) {
    Value placed = b.elementwise(Kind::LogicalLeftShift,
                                 {b.cast(input, to), shifts(to, toBits / fromBits, fromBits)});
    return b.reduce(Kind::Add, placed, rankOf(input) - 1);
  }
  Value pieces =
      b.elementwise(Kind::LogicalRightShift, {b.reshape(input, join({shapeOf(input), 1})),
                                              shifts(from, fromBits / toBits, toBits)});
  if (toBits == 1)
    pieces = b.elementwise(Kind::BitwiseAnd, {pieces, b.scalar(from, 1.0)});
  return b.cast(pieces, to);
}

Value bitcastWidths(Lowering &b, Value input, Type to) {
  if (auto complex = dyn_cast<ComplexType>(to)) {
    // In memory, both types are a run of floats.
    Shape column = join({shapeOf(input), 1});
    Value floats = b.concat({b.reshape(b.elementwise(Kind::Real, input), column),
                             b.reshape(b.elementwise(Kind::Imag, input), column)},
                            rankOf(input));
    Value pairs = bitcastWidths(b, floats, complex.getElementType());
    auto part = [&](int64_t which) {
      return b.reshape(b.sliceDim(pairs, rankOf(pairs) - 1, which, which + 1),
                       shapeOf(pairs).drop_back());
    };
    return b.elementwise(Kind::Complex, {part(0), part(1)});
  }
  auto raw = [&](Type element) -> Type {
    return element.isInteger(1) ? element : b.builder.getIntegerType(info(element).bits, false);
  };
  return bitcast(b, regroupBits(b, bitcast(b, input, raw(elementOf(input))), raw(to)), to);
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
      operand = totalOrderKey(b, operand);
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
  Ints shape = shapeOf(getOperand());
  return (rankOf(getMin()) == 0 || c.shape("C1", "min, unless of rank 0,", getMin(), shape)) &&
         (rankOf(getMax()) == 0 || c.shape("C2", "max, unless of rank 0,", getMax(), shape)) &&
         c.element("C3", "each bound", {getMin(), getMax()}, elementOf(getOperand())) &&
         c.type("C4", "the result", getResult(), getOperand());
}

Lowered ClampOp::lower(Lowering &b) {
  TypedAttr min = knownScalar(getMin()), max = knownScalar(getMax());
  if (min && max && inOrder(exactValue(min), exactValue(max)))
    return b.clamp(getOperand(), min, max);
  return b.elementwise(Kind::Minimum,
                       {b.elementwise(Kind::Maximum, {getOperand(), getMin()}), getMax()});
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
    return bitcast(b, getOperand(), to);
  if (fromBits == 6 || toBits == 6)
    return emitOpError("is not supported between a 6-bit float and a type of another width");
  return bitcastWidths(b, getOperand(), to);
}

} // namespace tenon::stablehlo

#include "compiler/frontends/stablehlo/ElementwiseOps.inc"
