#include "compiler/ttir/transforms/canonicalize/Rules.h"

#include "compiler/support/Constants.h"
#include "compiler/ttir/ir/Shapes.h"

using namespace mlir;

namespace tenon::ttir {
namespace {

using enum fb::EltwiseOpType;

/// The one real value of every element of `tensor`, or null.
TypedAttr scalarValue(Value tensor) {
  ElementsAttr splat = splatValue(tensor);
  if (!splat || isa<ComplexType>(elementOf(tensor)))
    return {};
  return scalarOf(elementOf(tensor), elementBits(splat, 0));
}

Operation *definedBy(Value value, EltwiseOpType kind) {
  auto op = value.getDefiningOp<ElementwiseOp>();
  return op && op.getKind() == kind ? op.getOperation() : nullptr;
}

/// Whether the op gives back its other operand when `operand` is the one at `index`.
bool isNeutral(EltwiseOpType kind, Value operand, unsigned index) {
  TypedAttr scalar = scalarValue(operand);
  if (!scalar)
    return false;
  APFloat value = exactValue(scalar);
  switch (kind) {
  case Add: // -0 + +0 is +0.
    return isa<FloatAttr>(scalar) ? value.isNegZero() : value.isZero();
  case Multiply:
    return value.isExactlyValue(1);
  case Div:
    return index == 1 && value.isExactlyValue(1);
  case Subtract:
  case LogicalLeftShift:
  case LogicalRightShift:
  case RightShift:
    return index == 1 && value.isPosZero();
  case Maximum:
  case Minimum:
  case BitwiseAnd:
  case BitwiseOr:
  case BitwiseXor:
    return scalarBits(scalar) == identityBits(kind, scalar.getType());
  default:
    return false;
  }
}

/// Whether every value of `from` is also one of `to`.
bool widens(const ElementInfo &from, const ElementInfo &to) {
  if (from.isComplex() || to.isComplex() || from.isFloat() != to.isFloat() || to.bits <= from.bits)
    return false;
  return to.isFloat() ? to.bits >= 32 : to.isSigned() || !from.isSigned();
}

bool isHeldExactly(SizeOp op) {
  Size value = op.getValue();
  Type element = elementOf(op);
  return element.isSignlessInteger(64) ||
         (element.isSignlessInteger(32) && surely(value >= INT32_MIN) &&
          surely(value <= INT32_MAX));
}

Value simplifyClamp(Builder &b, ClampOp op) {
  Type element = elementOf(op);
  auto [min, max] = op.getBounds();
  // A clamp to the largest finite floats turns infinities into them, so it has to stay.
  bool isOpen = isa<FloatType>(element) ? exactValue(op.getMin()).isNegInfinity() &&
                                              exactValue(op.getMax()).isPosInfinity()
                                        : scalarBits(min) == identityBits(Maximum, element) &&
                                              scalarBits(max) == identityBits(Minimum, element);
  if (isOpen)
    return op.getInput();
  auto inner = op.getInput().getDefiningOp<ClampOp>();
  if (!inner)
    return {};
  // Clamping the inner bounds, not intersecting the ranges, is also right when those are disjoint.
  auto clamped = [&](TypedAttr bound) {
    return saturateTo(element,
                      minimum(maximum(exactValue(bound), exactValue(min)), exactValue(max)));
  };
  auto [innerMin, innerMax] = inner.getBounds();
  return b.clamp(inner.getInput(), clamped(innerMin), clamped(innerMax));
}

/// `x / 4` is `x * 0.25`. Null unless the divisor is a float with an exact inverse.
Value multiplyByInverse(Builder &b, Value dividend, Value divisor) {
  auto known = dyn_cast_or_null<FloatAttr>(scalarValue(divisor));
  if (!known || info(known.getType()).bits < 16)
    return {};
  APFloat inverse = known.getValue();
  if (!known.getValue().getExactInverse(&inverse))
    return {};
  return b.elementwise(Multiply, {dividend, b.scalar(known.getType(), inverse.bitcastToAPInt())});
}

/// A cheaper value that broadcasts to the result of `op`, or null.
Value applyIdentities(Builder &b, ElementwiseOp op) {
  EltwiseOpType kind = op.getKind();
  ValueRange operands = op->getOperands();
  Type element = elementOf(op->getResult(0));
  if (operands.size() == 2)
    for (unsigned index : {1, 0})
      if (isNeutral(kind, operands[index], index))
        return operands[1 - index];

  switch (kind) {
  case Clamp:
    return simplifyClamp(b, cast<ClampOp>(op.getOperation()));
  case Where:
    if (TypedAttr condition = scalarValue(operands[0]))
      return operands[scalarBits(condition).isZero() ? 2 : 1];
    return operands[1] == operands[2] ? operands[1] : nullptr;
  case Typecast:
    if (auto size = operands[0].getDefiningOp<SizeOp>(); size && isHeldExactly(size))
      return {SizeOp::create(b.builder, b.location, tensorType({}, element), size.getValue())};
    if (Operation *inner = definedBy(operands[0], Typecast))
      if (widens(info(elementOf(inner->getOperand(0))), info(elementOf(operands[0]))))
        return b.cast(inner->getOperand(0), element);
    [[fallthrough]];
  case BitcastConvert:
    return elementOf(operands[0]) == element ? operands[0] : nullptr;
  case Real:
  case Imag:
    if (Operation *inner = definedBy(operands[0], Complex))
      return inner->getOperand(kind == Real ? 0 : 1);
    return {};
  case Div:
    return multiplyByInverse(b, operands[0], operands[1]);
  default:
    return {};
  }
}

Value withOperands(Builder &b, Operation *op, ValueRange operands) {
  Type type = tensorType(*broadcastShape(operands), elementOf(op->getResult(0)));
  return b.builder
      .create(b.location, op->getName().getIdentifier(), operands, type, op->getAttrs())
      ->getResult(0);
}

/// Computes `op` at the size that its operands had before they were broadcast.
Value absorbBroadcasts(Builder &b, Operation *op) {
  Builder::Values operands = op->getOperands();
  for (Value &operand : operands) {
    if (auto broadcast = operand.getDefiningOp<BroadcastOp>())
      operand = broadcast.getInput();
    else if (ElementsAttr splat = rankOf(operand) > 0 ? splatValue(operand) : nullptr)
      operand = b.scalar(elementOf(operand), elementBits(splat, 0));
  }
  return llvm::equal(operands, op->getOperands()) ? nullptr : withOperands(b, op, operands);
}

/// Whether `operand` is much smaller than the images that it is broadcast to, as a mask is, or the
/// mean of each channel of each image.
bool isPerChannelOrPixel(Value operand, Value images) {
  Shape shape = shapeOf(operand);
  if (shape.size() < 3 || rankOf(operand) != rankOf(images) || shape == shapeOf(images))
    return false;
  return shape[1] == 1 || shape.drop_front(2).product() == 1;
}

/// Computes `op` before the permute that its operands share. Between two convolutions of an NCHW
/// model the permutes then cancel, and the model runs with channels last.
Value sinkPermutes(Builder &b, Operation *op) {
  int64_t rank = rankOf(op->getResult(0));
  // Permuting a vector moves no data.
  auto isVector = [](Value tensor) {
    return llvm::count_if(shapeOf(tensor), [](Size size) { return possibly(size > 1); }) <= 1;
  };
  auto isVectorOrPermuted = [&](Value x) { return isVector(x) || x.getDefiningOp<PermuteOp>(); };
  std::optional<Dims> shared;
  for (Value operand : op->getOperands()) {
    auto permute = operand.getDefiningOp<PermuteOp>();
    if (isVector(operand) || (!permute && isPerChannelOrPixel(operand, op->getResult(0))))
      continue;
    if (!permute || rankOf(operand) != rank || (shared && *shared != permute.getPermutation()))
      return {};
    shared = permute.getPermutation();
  }
  if (!shared ||
      !(movesChannelsFirst(*shared) || llvm::all_of(op->getOperands(), isVectorOrPermuted)))
    return {};
  Dims inverse = inverseOrder(*shared);
  Builder::Values operands = op->getOperands();
  for (Value &operand : operands)
    if (!isVectorOrPermuted(operand))
      operand = b.permute(operand, inverse);
    else if (!isVector(operand))
      operand = operand.getDefiningOp<PermuteOp>().getInput();
    else if (rankOf(operand) > 0)
      operand = b.reshape(operand, pick(withRank(shapeOf(operand), rank), inverse));
  return b.permute(withOperands(b, op, operands), *shared);
}

} // namespace

Value simplifyElementwise(Builder &b, ElementwiseOp op) {
  Value result = applyIdentities(b, op);
  if (!result)
    result = absorbBroadcasts(b, op);
  return result ? b.broadcast(result, shapeOf(op->getResult(0))) : sinkPermutes(b, op);
}

} // namespace tenon::ttir
