#include "compiler/frontends/stablehlo/DynamicOps.h"
#include "compiler/frontends/stablehlo/Window.h"

using namespace mlir;

namespace tenon::stablehlo {
namespace {

/// The static op `name`, whose result has the shape that the last operand of `op` holds.
Lowered withShape(Lowering &b, Operation *op, StringRef name) {
  RankedTensorType declared = typeOf(op->getResult(0));
  std::optional<Shape> shape = b.evaluate(op->getOperands().back());
  if (!shape && declared.hasStaticShape())
    shape = Shape(declared.getShape());
  if (!shape)
    return op->emitOpError("needs its shape to follow from constants and the shapes of the inputs");
  if (!Checker(op).atLeast("", "the result's shape", *shape, 0))
    return std::nullopt;
  Type type = tensorType(*shape, declared.getElementType());
  if (!isTensor(type))
    return op->emitOpError("gives too large a tensor: ") << type;
  return b.lowerAs(name, op->getOperands().drop_back(), type, op->getAttrDictionary().getValue());
}

/// The static op `name`, which has the last operands of `op` as the attributes `lists`.
Lowered withLists(Lowering &b, Operation *op, StringRef name, ArrayRef<StringRef> lists) {
  NamedAttrList attributes(op->getAttrDictionary());
  for (auto [list, operand] : llvm::zip(lists, op->getOperands().take_back(lists.size()))) {
    std::optional<Shape> values = b.constantInts(list, operand);
    if (!values)
      return std::nullopt;
    if (list == "strides" || list == "interior_padding")
      values = values->staticValues();
    setSizes(attributes, op->getContext(), list, *values);
  }
  return b.lowerAs(name, op->getOperands().drop_back(lists.size()), op->getResultTypes(),
                   attributes);
}

/// `limit - start`, where the limit is written as the start plus something known.
std::optional<Shape> knownExtent(Lowering &b, Value start, Value limit) {
  auto sum = limit.getDefiningOp<ElementwiseOp>();
  if (!sum || sum.getKind() != Kind::Add || !llvm::is_contained(sum->getOperands(), start))
    return std::nullopt;
  return b.evaluate(sum->getOperand(sum->getOperand(0) == start ? 1 : 0));
}

} // namespace

bool DynamicIotaOp::check(Checker &c) {
  return c.inRange("C1", "iota_dimension", getIotaDimension(), rankOf(getResult())) &&
         c.shape("C2", "output_shape", getOutputShape(), rankOf(getResult()));
}

Lowered DynamicIotaOp::lower(Lowering &b) { return withShape(b, *this, "stablehlo.iota"); }

bool DynamicReshapeOp::check(Checker &c) {
  return c.element("C1", "the result", getResult(), elementOf(getOperand())) &&
         c.shape("C4", "output_shape", getOutputShape(), rankOf(getResult()));
}

Lowered DynamicReshapeOp::lower(Lowering &b) { return withShape(b, *this, "stablehlo.reshape"); }

bool DynamicBroadcastInDimOp::check(Checker &c) {
  return c.element("C1", "the result", getResult(), elementOf(getOperand())) &&
         c.shape("C7", "output_dimensions", getOutputDimensions(), rankOf(getResult()));
}

Lowered DynamicBroadcastInDimOp::lower(Lowering &b) {
  return withShape(b, *this, "stablehlo.broadcast_in_dim");
}

bool DynamicPadOp::check(Checker &c) {
  return c.shape("C2", "each padding", getOperands().take_back(3), rankOf(getOperand()));
}

Lowered DynamicPadOp::lower(Lowering &b) {
  return withLists(b, *this, "stablehlo.pad",
                   {"edge_padding_low", "edge_padding_high", "interior_padding"});
}

bool DynamicGatherOp::check(Checker &c) {
  return c.shape("C11", "slice_sizes", getSliceSizes(), rankOf(getOperand()));
}

Lowered DynamicGatherOp::lower(Lowering &b) {
  return withLists(b, *this, "stablehlo.gather", {"slice_sizes"});
}

bool DynamicConvOp::check(Checker &c) {
  return c.shape("C4", "padding", getPadding(), {rankOf(getLhs()) - 2, 2});
}

Lowered DynamicConvOp::lower(Lowering &b) {
  std::optional<Shape> padding = b.constantInts("padding", getPadding());
  if (!padding)
    return std::nullopt;
  NamedAttrList attributes((*this)->getAttrDictionary());
  setPadding(attributes, typeOf(getPadding()), *padding);
  return b.lowerAs("stablehlo.convolution", {getLhs(), getRhs()}, getType(), attributes);
}

bool RealDynamicSliceOp::check(Checker &c) {
  return c.shape("", "each list of indices", getOperands().take_back(3), rankOf(getOperand()));
}

Lowered RealDynamicSliceOp::lower(Lowering &b) {
  std::optional<Shape> sizes = knownExtent(b, getStartIndices(), getLimitIndices());
  if (!sizes || b.evaluate(getStrides()) != Shape(sizes->size(), 1))
    return withLists(b, *this, "stablehlo.slice", {"start_indices", "limit_indices", "strides"});
  Values operands{getOperand()};
  for (int64_t dim = 0; dim < rankOf(getOperand()); ++dim)
    operands.push_back(b.reshape(b.sliceDim(getStartIndices(), 0, dim, dim + 1), {}));
  NamedAttrList attributes;
  setSizes(attributes, getContext(), "slice_sizes", *sizes);
  return b.lowerAs("stablehlo.dynamic_slice", operands, getType(), attributes);
}

} // namespace tenon::stablehlo

#include "compiler/frontends/stablehlo/DynamicOps.inc"
