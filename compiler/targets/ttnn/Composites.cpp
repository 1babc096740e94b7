#include "compiler/targets/ttnn/Composites.h"

#include "compiler/program/ir/Ops.h"

using namespace mlir;

namespace tenon::ttnn {
namespace {

/// `root`, and the ops back to `inputs` that only serve it, in their order.
SmallVector<Operation *> findPrivateOps(Operation *root, ArrayRef<Value> inputs) {
  llvm::SetVector<Operation *> found;
  found.insert(root);
  auto isFound = [&](Operation *user) { return found.contains(user); };
  for (size_t next = 0; next < found.size(); ++next)
    for (Value operand : found[next]->getOperands()) {
      Operation *op = operand.getDefiningOp();
      bool canMove = op && op->getBlock() == root->getBlock() && isPure(op) &&
                     op->getNumRegions() == 0 && !isa<ttir::ConstantOp>(op);
      if (canMove && !llvm::is_contained(inputs, operand) && llvm::all_of(op->getUsers(), isFound))
        found.insert(op);
    }
  SmallVector<Operation *> ops = llvm::to_vector(found);
  llvm::sort(ops, std::mem_fn(&Operation::isBeforeInBlock));
  return ops;
}

void outline(ttir::Builder &b, Value result, const Composite &composite) {
  Type type = tensorType(composite.shape, elementOf(result));
  auto op = program::CompositeOp::create(b.builder, b.location, type, composite.inputs,
                                         fb::EnumNameCompositeOpType(composite.type),
                                         APFloat(composite.number), composite.transposed);
  Operation *root = result.getDefiningOp();
  b.builder.setInsertionPointAfter(op);
  result.replaceAllUsesWith(b.reshape(op.getResult(), shapeOf(result)));

  SmallVector<Operation *> ops = findPrivateOps(root, composite.inputs);
  Block *body = b.builder.createBlock(&op.getBody());
  for (Operation *each : ops)
    each->moveBefore(body, body->end());
  program::YieldOp::create(b.builder, b.location, b.reshape(result, composite.shape));
}

void outlineAt(Operation *root) {
  auto isStatic = [](Value tensor) { return cast<ShapedType>(tensor.getType()).hasStaticShape(); };
  if (root->getNumResults() != 1 || !llvm::all_of(root->getOperands(), isStatic))
    return;
  Value result = root->getResult(0);
  // What a cast rounds is a root too, and may have other users.
  if (skipCasts(result) != result || !hasDeviceFloats(result) || !isStatic(result) ||
      sizeOf(result) == 0)
    return;
  OpBuilder builder(root);
  ttir::Builder b(builder, root->getLoc());
  for (auto match :
       {matchAttention, matchSoftmax, matchNorm, matchLinear, matchActivation, matchCacheUpdate})
    if (Match composite = match({b, result}))
      return outline(b, result, *composite);
}

} // namespace

void outlineComposites(ModuleOp module) {
  SmallVector<Operation *> roots;
  module.walk([&](Operation *op) {
    if (isa<ElementwiseOp, program::MatmulOp, ttir::ScatterSlicesOp>(op) && !ttir::inScalarBody(op))
      roots.push_back(op);
  });
  // Backwards, so that attention takes its softmax and a norm its bias.
  for (Operation *root : llvm::reverse(roots))
    if (!isa<program::CompositeOp>(root->getParentOp()))
      outlineAt(root);
}

} // namespace tenon::ttnn
