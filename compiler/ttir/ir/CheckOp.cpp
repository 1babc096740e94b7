#include "compiler/ttir/ir/CheckOp.h"

#include "compiler/support/Constants.h"
#include "compiler/support/Pass.h"
#include "compiler/ttir/transforms/Passes.h"

#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/IR/PatternMatch.h"

#define GET_OP_CLASSES
#include "compiler/ttir/ir/CheckOp.cpp.inc"

using namespace mlir;

namespace tenon::ttir {
namespace {

/// Runs the checks, with what they need, before all other work. They then split no fused kernel,
/// and a donated input, which may not be written until the last of them, is still updated in place.
void hoistChecks(Block &block) {
  DenseSet<Operation *> early;
  SmallVector<Operation *> late;
  for (Operation &op : llvm::reverse(block.without_terminator())) {
    bool checks = op.walk([](CheckOp) { return WalkResult::interrupt(); }).wasInterrupted();
    // Other effects, such as an exchange between ranks, keep their order.
    bool precedesCheck = !early.empty();
    if (checks || early.contains(&op) || (precedesCheck && !isMemoryEffectFree(&op))) {
      early.insert(&op);
      op.walk([&](Operation *inner) {
        for (Value operand : inner->getOperands())
          early.insert(operand.getDefiningOp());
      });
    } else {
      late.push_back(&op);
    }
  }
  for (Operation *op : llvm::reverse(late))
    op->moveBefore(block.getTerminator());
}

LogicalResult hoistAllChecks(ModuleOp module) {
  for (auto function : module.getOps<func::FuncOp>())
    for (Block &block : function.getBody())
      hoistChecks(block);
  return success();
}

} // namespace

LogicalResult CheckOp::verify() {
  if (!elementOf(getHolds()).isInteger(1))
    return emitOpError("needs a condition of bools, not ") << getHolds().getType();
  for (Value value : getShown())
    if (shapeOf(value) != shapeOf(getHolds()))
      return emitOpError("needs the values in its message to have the condition's shape, not ")
             << value.getType();
  return success();
}

LogicalResult CheckOp::canonicalize(CheckOp op, PatternRewriter &rewriter) {
  ElementsAttr known = splatValue(op.getHolds());
  bool cannotFail = sizeOf(op.getHolds()) == 0 || (known && elementBits(known, 0).isOne());
  if (cannotFail)
    rewriter.eraseOp(op);
  return success(cannotFail);
}

std::unique_ptr<Pass> createHoistChecksPass() {
  return modulePass<TTIRDialect>("ttir-hoist-checks", "Run the checks before the other ops",
                                 hoistAllChecks);
}

} // namespace tenon::ttir
