#include "compiler/ttir/transforms/canonicalize/Rules.h"

using namespace mlir;

namespace tenon::ttir {

static bool isEmpty(Value tensor) { return sizeOf(tensor) == 0; }

static Value emptyLike(Builder &b, Value tensor) {
  Shape shape = shapeOf(tensor);
  for (Size &size : shape)
    if (!size.isStatic())
      size = 1;
  auto none = DenseElementsAttr::getFromRawBuffer(tensorType(shape, elementOf(tensor)), {});
  return b.broadcast(b.constant(none), shapeOf(tensor));
}

Builder::Values simplifyEmpty(Builder &b, Operation *op) {
  Builder::Values results;
  if (llvm::all_of(op->getResults(), isEmpty)) {
    // A constant has no symbolic size, so such a tensor is a broadcast of one, which stays.
    if (isa<BroadcastOp>(op) && op->getOperand(0).getDefiningOp<ConstantOp>() &&
        !typeOf(op->getResult(0)).hasStaticShape())
      return {};
    for (Value result : op->getResults())
      results.push_back(emptyLike(b, result));
    return results;
  }
  if (llvm::none_of(op->getOperands(), isEmpty))
    return {};

  Type element = elementOf(op->getResult(0));
  Shape shape = shapeOf(op->getResult(0));
  auto filled = [&](const APInt &bits) { return b.broadcast(b.scalar(element, bits), shape); };
  if (auto composite = dyn_cast<CompositeOp>(op))
    return {composite.decompose(b)};
  if (auto reduction = dyn_cast<ReductionOp>(op))
    return {filled(identityBits(reduction.getCombiner(), element))};
  if (isa<DotGeneralOp>(op))
    return {filled(identityBits(EltwiseOpType::Add, element))};
  if (auto pad = dyn_cast<PadOp>(op))
    return {filled(pad.getValueBits())};
  if (auto scatter = dyn_cast<ScatterSlicesOp>(op))
    return scatter.getInputs();
  if (auto concat = dyn_cast<ConcatOp>(op)) {
    Builder::Values inputs = concat.getInputs();
    llvm::erase_if(inputs, isEmpty);
    return {b.concat(inputs, concat.getAxis())};
  }
  if (auto reduce = dyn_cast<ReduceOp>(op))
    for (Value init : reduce.getInits())
      results.push_back(b.broadcast(init, shape));
  return results;
}

} // namespace tenon::ttir
