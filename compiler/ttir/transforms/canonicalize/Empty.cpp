#include "compiler/ttir/transforms/canonicalize/Rules.h"

using namespace mlir;

namespace tenon::ttir {

static bool isEmpty(Value tensor) { return sizeOf(tensor) == 0; }

Builder::Values simplifyEmpty(Builder &b, Operation *op) {
  Builder::Values results;
  if (llvm::all_of(op->getResults(), isEmpty)) {
    for (Value result : op->getResults())
      results.push_back(b.constant(DenseElementsAttr::getFromRawBuffer(typeOf(result), {})));
    return results;
  }
  if (llvm::none_of(op->getOperands(), isEmpty))
    return {};

  Type element = elementOf(op->getResult(0));
  ArrayRef<int64_t> shape = shapeOf(op->getResult(0));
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
