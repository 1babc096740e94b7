#include "compiler/targets/cpu/fuse/LoopNest.h"

#include "compiler/targets/cpu/fuse/Cost.h"

#include "mlir/Transforms/RegionUtils.h"

using namespace mlir;

namespace tenon::cpu {

/// The parts of complex numbers are computed in vectors of their own.
static int laneBits(Value tensor) {
  const ElementInfo &element = info(elementOf(tensor));
  return element.isComplex() ? element.bits / 2 : element.bits;
}

LoopNest::LoopNest(Operation *root, function_ref<bool(Operation *)> isInlined) : root(root) {
  add(root, isInlined);
  cycles += cyclesToStore(result());
}

void LoopNest::add(Operation *op, function_ref<bool(Operation *)> isInlined) {
  OperandRange operands = op->getOperands().drop_front(inPlaceOperands(op).size());
  SetVector<Value> reads(operands.begin(), operands.end());
  getUsedValuesDefinedAbove(op->getRegions(), reads);
  for (Value read : reads) {
    widestBits = std::max(widestBits, laneBits(read));
    Operation *producer = read.getDefiningOp();
    if (!producer || !isInlined(producer))
      inputs.insert(read);
    else if (!ops.contains(producer))
      add(producer, isInlined);
  }

  ops.insert(op);
  widestBits = std::max(widestBits, laneBits(op->getResult(0)));
  cycles += cyclesOf(op);
  instructions += instructionsOf(op);
  if (decidesLoops(op))
    anchor = op;
}

} // namespace tenon::cpu
