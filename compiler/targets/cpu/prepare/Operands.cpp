#include "compiler/targets/cpu/prepare/Operands.h"

#include "compiler/support/Constants.h"

using namespace mlir;

namespace tenon::cpu {

bool isOfKind(Operation *op, EltwiseOpType kind) {
  auto elementwise = dyn_cast_or_null<ElementwiseOp>(op);
  return elementwise && elementwise.getKind() == kind;
}

bool isCommonFloat(Type element) { return isa<Float32Type, BFloat16Type, Float16Type>(element); }

bool widensFloats(Operation *op) {
  return isOfKind(op, EltwiseOpType::Typecast) && elementOf(op->getResult(0)).isF32() &&
         isCommonFloat(elementOf(op->getOperand(0)));
}

Value withoutWidening(ttir::Builder &b, Value tensor) {
  Operation *cast = skipViews(tensor).getDefiningOp();
  if (!widensFloats(cast))
    return tensor;
  return underViews(b, tensor, [&](ttir::Tensor) { return cast->getOperand(0); });
}

/// Whether a chain of views takes the same elements in every call.
static bool isFixedView(Value tensor) {
  if (skipViews(tensor) == tensor)
    return true;
  Operation *view = tensor.getDefiningOp();
  return !ttir::dependsOnSymbols(view) && isFixedView(view->getOperand(0));
}

bool isWeight(Value operand) {
  auto constant = skipViews(operand).getDefiningOp<ttir::ConstantOp>();
  // A broadcast would multiply the weights' size.
  return constant && !isSplat(constant.getValue()) && isFixedView(operand) &&
         surely(sizeOf(operand) <= sizeOf(constant));
}

Value underViews(ttir::Builder &b, Value tensor, function_ref<Value(ttir::Tensor)> convert) {
  if (skipViews(tensor) == tensor)
    return convert({b, tensor});
  Value input = underViews(b, tensor.getDefiningOp()->getOperand(0), convert);
  Operation *view = b.builder.clone(*tensor.getDefiningOp());
  view->setOperand(0, input);
  view->getResult(0).setType(typeOf(tensor).clone(elementOf(input)));
  return view->getResult(0);
}

void adjustResult(ttir::Builder &b, ttir::DotGeneralOp op, EltwiseOpType kind, Value other) {
  OpBuilder::InsertionGuard guard(b.builder);
  b.builder.setInsertionPointAfter(op);
  Value adjusted = b.elementwise(kind, {op, b.reshape(other, {shapeOf(op)[0], 1, shapeOf(op)[2]})});
  op.getResult().replaceAllUsesExcept(adjusted, adjusted.getDefiningOp());
}

} // namespace tenon::cpu
