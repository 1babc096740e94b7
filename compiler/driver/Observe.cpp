#include "compiler/driver/Observe.h"

#include "compiler/program/ir/Ops.h"
#include "compiler/program/write/Serialize.h"
#include "compiler/ttir/ir/Ops.h"

using namespace mlir;
using namespace tenon::ttir;

namespace tenon {
namespace {

bool onlyMoves(Operation *op) {
  return isa<ConstantOp, ArangeOp, ReshapeOp, PermuteOp, BroadcastOp, SliceStaticOp, ReverseOp,
             WindowsOp, PadOp, ConcatOp, GatherSlicesOp, EmbeddingOp, WhileOp, CaseOp>(op);
}

/// A tensor with the same values that costs no copy.
Value valuesOf(Value tensor) {
  while (isa_and_present<ReshapeOp, PermuteOp, BroadcastOp, WindowsOp>(tensor.getDefiningOp()))
    tensor = tensor.getDefiningOp()->getOperand(0);
  return tensor;
}

/// Whether `op` is followed by arithmetic with constants, which a rewrite may take into it.
bool continuesChain(Operation *op, const DenseSet<Operation *> &constants) {
  if (constants.contains(op))
    return true;
  Operation *next = op->hasOneUse() ? *op->user_begin() : nullptr;
  if (next && isa<ReshapeOp, PermuteOp>(next))
    return continuesChain(next, constants);
  return isa_and_present<ElementwiseOp>(next) && next->getNumOperands() == 2 &&
         llvm::any_of(next->getOperands(),
                      [&](Value other) { return constants.contains(other.getDefiningOp()); });
}

} // namespace

void addObservers(func::FuncOp entry, Observe which) {
  SmallVector<Operation *> ops;
  DenseSet<Operation *> constants;
  entry.walk([&](Operation *op) {
    if (op->getNumResults() == 0 || inScalarBody(op))
      return;
    if (op->getNumRegions() == 0 && llvm::all_of(op->getOperands(), [&](Value operand) {
          return constants.contains(operand.getDefiningOp());
        }))
      constants.insert(op);
    if (!onlyMoves(op))
      ops.push_back(op);
  });
  if (which == Observe::Chains)
    llvm::erase_if(ops, [&](Operation *op) { return continuesChain(op, constants); });

  OpBuilder builder(entry);
  for (auto [number, op] : llvm::enumerate(ops)) {
    builder.setInsertionPointAfter(op);
    SmallVector<Value> tensors(op->getResults());
    if (which == Observe::WithOperands)
      for (Value operand : op->getOperands()) {
        // Those of an elementwise op are compared with its result position by position.
        bool linesUp = isa<ElementwiseOp>(op) && sizeOf(valuesOf(operand)) == sizeOf(operand);
        tensors.push_back(linesUp ? operand : valuesOf(operand));
      }
    SmallVector<std::string> places = placesOf(op->getLoc());
    program::ObserveOp::create(builder, op->getLoc(), tensors, number, op->getNumResults(),
                               op->getName().getStringRef(),
                               builder.getStrArrayAttr(llvm::to_vector_of<StringRef>(places)));
  }
}

} // namespace tenon
