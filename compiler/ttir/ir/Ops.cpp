#include "compiler/ttir/ir/Ops.h"

#include "compiler/support/Constants.h"
#include "compiler/ttir/ir/KernelOps.h"
#include "compiler/ttir/ir/Shapes.h"

using namespace mlir;

namespace tenon::ttir {

bool isStorableTensor(Type type) {
  auto tensor = dyn_cast<RankedTensorType>(type);
  if (!tensor || !hasKnownShape(tensor) || !toElementType(tensor.getElementType()))
    return false;
  // Every stride and byte count must fit in an int64_t, even beside a dimension of 0. Each call
  // checks that for symbolic sizes.
  int64_t bytes = info(tensor.getElementType()).bytes();
  return llvm::none_of(tensor.getShape(), [&](int64_t size) {
    return llvm::MulOverflow(bytes, std::max<int64_t>(size, 1), bytes);
  });
}

static bool isInt(Attribute attribute) {
  auto integer = dyn_cast<IntegerAttr>(attribute);
  return integer && integer.getValue().getBitWidth() <= 64;
}

bool isInts(Attribute attribute) {
  if (auto array = dyn_cast<ArrayAttr>(attribute))
    return llvm::all_of(array, isInt);
  return isInt(attribute) || isa<DenseI32ArrayAttr, DenseI64ArrayAttr>(attribute);
}

Dims toInts(Attribute attribute) {
  if (auto wide = dyn_cast<DenseI64ArrayAttr>(attribute))
    return Dims(wide.asArrayRef());
  if (auto narrow = dyn_cast<DenseI32ArrayAttr>(attribute))
    return llvm::to_vector_of<int64_t>(narrow.asArrayRef());
  auto array = dyn_cast<ArrayAttr>(attribute);
  Dims values;
  for (Attribute value : array ? array.getValue() : ArrayRef(attribute))
    values.push_back(cast<IntegerAttr>(value).getValue().getSExtValue());
  return values;
}

bool isSizes(Attribute attribute) { return isInts(attribute) || isa<SizeListAttr>(attribute); }

Shape toSizes(Attribute attribute) {
  auto symbolic = dyn_cast<SizeListAttr>(attribute);
  return symbolic ? symbolic.getSizes() : Shape(toInts(attribute));
}

Dims reducedDims(Value input, Attribute dims) {
  if (!dims)
    return otherDims(rankOf(input), {});
  Dims values = toInts(dims);
  for (int64_t &dim : values)
    dim += dim < 0 ? rankOf(input) : 0;
  llvm::sort(values);
  return values;
}

Dims repeatInts(Ints values, size_t count) {
  Dims repeated;
  for (size_t index = 0; index < count; ++index)
    repeated.push_back(values[index % values.size()]);
  return repeated;
}

/// The bits of `real + imaginary * i`, whose second part only a complex type keeps.
static APInt numberBits(Type element, const APFloat &real, const APFloat &imaginary) {
  auto complex = dyn_cast<ComplexType>(element);
  if (!complex)
    return scalarBits(saturateTo(element, real));
  Type part = complex.getElementType();
  return scalarBits(saturateTo(part, imaginary)).concat(scalarBits(saturateTo(part, real)));
}

APInt identityBits(EltwiseOpType combiner, Type element) {
  APFloat zero(0.0), infinity = APFloat::getInf(APFloat::IEEEdouble());
  switch (combiner) {
  case EltwiseOpType::Multiply:
    return numberBits(element, APFloat(1.0), zero);
  case EltwiseOpType::Maximum:
    return numberBits(element, -infinity, -infinity);
  case EltwiseOpType::Minimum:
    return numberBits(element, infinity, infinity);
  case EltwiseOpType::BitwiseAnd:
    return APInt::getAllOnes(info(element).bits);
  default:
    return APInt::getZero(info(element).bits);
  }
}

/// What a typecast gives for a real scalar; empty for the edge cases that each format has.
static std::optional<APInt> castBits(TypedAttr scalar, Type element) {
  const ElementInfo &from = info(scalar.getType()), &to = info(element);
  APFloat value = exactValue(scalar);
  if (to.isBool())
    return APInt(1, !value.isZero());
  if (!to.isFloat() && !from.isFloat()) {
    APInt bits = scalarBits(scalar);
    return from.isSigned() ? bits.sextOrTrunc(to.bits) : bits.zextOrTrunc(to.bits);
  }
  TypedAttr nearest = saturateTo(element, value);
  if (auto real = dyn_cast<FloatAttr>(nearest); real && exactValue(real) != value)
    if (value.isNaN() || to.mantissaBits == 0 || real.getValue().isLargest())
      return std::nullopt;
  return scalarBits(nearest);
}

ElementsAttr splatValue(Value tensor) {
  while (isa_and_nonnull<ReshapeOp, BroadcastOp>(tensor.getDefiningOp()))
    tensor = tensor.getDefiningOp()->getOperand(0);
  if (auto op = tensor.getDefiningOp<ElementwiseOp>();
      op && op.getKind() == EltwiseOpType::Typecast) {
    Type from = elementOf(op->getOperand(0)), to = elementOf(tensor);
    ElementsAttr input = splatValue(op->getOperand(0));
    if (!input || isa<ComplexType>(from) || isa<ComplexType>(to))
      return {};
    std::optional<APInt> bits = castBits(scalarOf(from, elementBits(input, 0)), to);
    return bits ? splatOf(tensorType({}, to), *bits) : nullptr;
  }
  auto constant = tensor.getDefiningOp<ConstantOp>();
  if (!constant || sizeOf(tensor) == 0 || !isSplat(constant.getValue()))
    return {};
  return constant.getValue();
}

bool dependsOnSymbols(Operation *op) {
  auto isSymbolic = [](NamedAttribute named) { return isa<SizeListAttr>(named.getValue()); };
  return !llvm::all_of(op->getResults(), [](Value result) {
    return typeOf(result).hasStaticShape();
  }) || llvm::any_of(op->getAttrDictionary(), isSymbolic);
}

bool inScalarBody(Operation *op) {
  return isa_and_nonnull<ReduceOp, ScatterSlicesOp, SortOp, AttendOp>(op->getParentOp());
}

OpFoldResult ConstantOp::fold(FoldAdaptor) { return getValue(); }

std::pair<TypedAttr, TypedAttr> ClampOp::getBounds() {
  Type element = elementOf(getInput());
  return {saturateTo(element, exactValue(getMin())), saturateTo(element, exactValue(getMax()))};
}

APInt PadOp::getValueBits() {
  Type element = elementOf(getInput());
  if (getValue().getType() == element) // Keeps the payload of a NaN.
    return scalarBits(getValue());
  return numberBits(element, exactValue(getValue()), APFloat(0.0));
}

int64_t ConcatOp::getAxis() { return getDim() + (getDim() < 0 ? rankOf(getResult()) : 0); }

} // namespace tenon::ttir
