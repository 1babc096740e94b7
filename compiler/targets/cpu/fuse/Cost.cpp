#include "compiler/targets/cpu/fuse/Cost.h"

#include "compiler/codegen/Scalar.h"
#include "compiler/targets/cpu/fuse/FusionKind.h"

using namespace mlir;

namespace tenon::cpu {
namespace {

// The CPU of these estimates has AVX-512's lanes of f32, and takes a cycle for an instruction.
constexpr int64_t lanes = 16;
constexpr int64_t multiplyAddsPerCycle = 2;
/// To move a vector to or from memory.
constexpr int64_t memoryCycles = 4;
/// For one step of a merge, which is scalar.
constexpr int64_t comparisonCycles = 10;

/// Each vector of the right side is moved in memory, and is multiplied by every row of the left.
Size cyclesOfProduct(Value result, Size rhsElements) {
  Size rows = shapeOf(result)[1];
  Size perVector = rows / multiplyAddsPerCycle + 2 * memoryCycles;
  return rhsElements / lanes * perVector + sizeOf(result);
}

} // namespace

int instructionsOf(Operation *op) {
  if (auto elementwise = dyn_cast<ElementwiseOp>(op))
    return codegen::bodyCost(elementwise);
  return fusionKindOf(op) == FusionKind::Pointwise ? 1 : 0;
}

Size cyclesOf(Operation *op) {
  Size size = sizeOf(op->getResult(0));
  if (auto dot = dyn_cast<ttir::DotGeneralOp>(op))
    return cyclesOfProduct(dot, sizeOf(dot.getRhs()));
  // A word of codes has to be unpacked, and so takes as long as two floats.
  if (auto product = dyn_cast<ttir::QuantizedMatmulOp>(op))
    return cyclesOfProduct(product, 2 * sizeOf(product.getWords()));
  if (auto attend = dyn_cast<ttir::AttendOp>(op))
    return cyclesOfProduct(attend, sizeOf(attend.getKey()) + sizeOf(attend.getValue()));
  if (isWinograd(op))
    return (size + sizeOf(op->getOperand(0))) / lanes * memoryCycles;
  if (isa<ttir::ReductionOp>(op))
    return sizeOf(op->getOperand(0)) / lanes;
  if (isa<ttir::SortOp>(op))
    return comparisonCycles * size * llvm::Log2_64_Ceil(std::max<int64_t>(size.typical(), 1)) +
           sizeOf(op->getOperand(0));
  if (fusionKindOf(op) == FusionKind::Standalone)
    return sizeOf(op->getOperand(0));
  return size * instructionsOf(op) / lanes;
}

Size cyclesToStore(Value tensor) { return sizeOf(tensor) * memoryCycles / lanes; }

Size taskCountFor(Size cycles) {
  // Between one and two microseconds.
  constexpr int64_t taskCycles = 4000;
  // Waking a thread and moving data to its cache cost about as much as two tasks. With fewer than
  // four, a second thread could not win that back.
  constexpr int64_t fewestTasks = 4;
  // This leaves each of 64 threads four tasks, with which to even out their loads. More would only
  // shorten the loops inside a task.
  constexpr int64_t mostTasks = 256;
  Size tasks = cycles / taskCycles;
  return max(select(tasks < fewestTasks, 0, min(tasks, mostTasks)), 1);
}

} // namespace tenon::cpu
