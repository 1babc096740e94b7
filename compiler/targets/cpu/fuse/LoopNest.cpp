#include "compiler/targets/cpu/fuse/LoopNest.h"

#include "compiler/codegen/Scalar.h"
#include "compiler/codegen/View.h"
#include "compiler/support/Constants.h"
#include "compiler/ttir/transforms/Passes.h"

#include "mlir/Transforms/RegionUtils.h"

using namespace mlir;

namespace tenon::cpu {
namespace {

/// A kernel tests the operands of a concat one by one; the library just copies them.
constexpr unsigned maxConcatOperands = 8;

int64_t cyclesOf(Operation *op) {
  constexpr int64_t lanes = 16, memoryCycles = 4;
  int64_t size = sizeOf(op->getResult(0));
  if (auto dot = dyn_cast<ttir::DotGeneralOp>(op))
    return sizeOf(dot.getRhs()) / lanes * (shapeOf(dot)[1] / 2 + 2 * memoryCycles) + size;
  if (isWinograd(op))
    return (size + sizeOf(op->getOperand(0))) / lanes * memoryCycles;
  if (roleOf(op) == Role::Anchor)
    return sizeOf(op->getOperand(0)) / lanes;
  if (isa<ttir::SortOp>(op))
    return 10 * size * llvm::Log2_64_Ceil(size);
  if (roleOf(op) == Role::Alone)
    return sizeOf(op->getOperand(0));
  return size * costOf(op) / lanes;
}

} // namespace

Role roleOf(Operation *op) {
  if (isa<ttir::ReduceOp, ttir::ScatterSlicesOp, ttir::SortOp>(op))
    return Role::Alone;
  auto isComplex = [](Type type) { return isa<ComplexType>(getElementTypeOrSelf(type)); };
  if (!isa_and_nonnull<ttir::TTIRDialect>(op->getDialect()) || op->getNumResults() != 1 ||
      llvm::any_of(op->getOperandTypes(), isComplex) || isComplex(op->getResult(0).getType()) ||
      sizeOf(op->getResult(0)) == 0)
    return Role::Opaque;
  if (auto constant = dyn_cast<ttir::ConstantOp>(op))
    return isSplat(constant.getValue()) ? Role::View : Role::Opaque;
  if (auto dot = dyn_cast<ttir::DotGeneralOp>(op))
    return ttir::isBatchMatmul(dot) ? Role::Anchor : Role::Opaque;
  if (isa<ttir::ReductionOp>(op) || isWinograd(op))
    return Role::Anchor;
  if (isa<ttir::ConcatOp>(op))
    return op->getNumOperands() <= maxConcatOperands ? Role::Computed : Role::Opaque;
  if (auto elementwise = dyn_cast<ElementwiseOp>(op))
    return hasScalarBody(elementwise) ? Role::Computed : Role::Opaque;
  if (isa<ttir::PadOp, ttir::GatherSlicesOp>(op))
    return Role::Computed;
  bool isView =
      isa<ttir::ArangeOp>(op) || (op->getNumOperands() == 1 && viewOf(op->getOpOperand(0)));
  return isView ? Role::View : Role::Opaque;
}

Value viewed(Value tensor) {
  Operation *op = tensor.getDefiningOp();
  return op && op->getNumOperands() == 1 && roleOf(op) == Role::View ? viewed(op->getOperand(0))
                                                                     : tensor;
}

OperandRange updatedBy(Operation *op) {
  return op->getOperands().take_front(isa<ttir::ScatterSlicesOp>(op) ? op->getNumResults() : 0);
}

Nest::Nest(Operation *root, function_ref<bool(Operation *)> isInlined) : root(root) {
  auto visit = [&](auto &visit, Operation *op) -> void {
    SetVector<Value> operands(updatedBy(op).end(), op->operand_end());
    getUsedValuesDefinedAbove(op->getRegions(), operands);
    for (Value operand : operands) {
      bits = std::max(bits, info(elementOf(operand)).bits);
      Operation *producer = operand.getDefiningOp();
      if (!producer || !isInlined(producer))
        inputs.insert(operand);
      else if (!ops.contains(producer))
        visit(visit, producer);
    }
    ops.insert(op);
    bits = std::max(bits, info(elementOf(op->getResult(0))).bits);
    cycles += cyclesOf(op);
    cost += costOf(op);
    if (roleOf(op) == Role::Anchor || roleOf(op) == Role::Alone)
      anchor = op;
  };
  visit(visit, root);
  cycles += sizeOf(root->getResult(0)) / 4;
}

int costOf(Operation *op) {
  auto elementwise = dyn_cast<ElementwiseOp>(op);
  return elementwise ? bodyCost(elementwise) : roleOf(op) == Role::Computed;
}

int64_t tasksFor(int64_t cycles) {
  // Waking a thread and moving data to its cache cost about as much as two tasks.
  constexpr int64_t taskCycles = 4000, fewest = 4, most = 256;
  return cycles < fewest * taskCycles ? 1 : std::min(cycles / taskCycles, most);
}

} // namespace tenon::cpu
