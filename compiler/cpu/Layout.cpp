#include "compiler/cpu/Nest.h"
#include "compiler/cpu/Scalar.h"
#include "compiler/cpu/Stages.h"
#include "compiler/cpu/Tile.h"
#include "compiler/cpu/View.h"
#include "compiler/support/Constants.h"
#include "compiler/ttir/Builder.h"

using namespace mlir;

namespace tenon::cpu {
namespace {

Operation *viewedOp(Value tensor) {
  Operation *op = tensor.getDefiningOp();
  while (op && op->getNumOperands() == 1 && roleOf(op) == Role::View)
    op = op->getOperand(0).getDefiningOp();
  return op;
}

/// Whether the elements of a row lie apart, as in the keys of attention.
bool isTransposed(Value tensor) {
  while (auto reshape = tensor.getDefiningOp<ttir::ReshapeOp>())
    tensor = reshape.getInput();
  auto permute = tensor.getDefiningOp<ttir::PermuteOp>();
  if (!permute)
    return false;
  View view = *viewOf(permute->getOpOperand(0));
  return !view.dims.empty() && view.dims.back().stride != 1;
}

/// Stores weights as [B, panel, K, width], and gives the dot a view of that with the old shape.
void pack(ttir::Builder &b, ttir::DotGeneralOp op, int64_t width) {
  ArrayRef<int64_t> shape = shapeOf(op.getRhs());
  int64_t batches = shape[0], k = shape[1], n = shape[2];
  width = std::min(width, n);
  int64_t panels = llvm::divideCeil(n, width);
  Value padded = b.pad(op.getRhs(), {0, 0, 0}, {0, 0, panels * width - n});
  Value packed = b.permute(b.reshape(padded, {batches, k, panels, width}), {0, 2, 1, 3});
  Value unpacked = b.permute(packed, {0, 2, 1, 3});
  unpacked.getDefiningOp()->setAttr("ttir.keep", b.builder.getUnitAttr());
  op.getRhsMutable().assign(
      b.slice(b.reshape(unpacked, shapeOf(padded)), {0, 0, 0}, shape, {1, 1, 1}));
  op->setAttr(packedAttr, b.builder.getUnitAttr());
}

/// Makes each result a sum of products, which puts the lanes along K.
void reduceAlongRows(ttir::Builder &b, ttir::DotGeneralOp op) {
  Type element = elementOf(op);
  auto factor = [&](Value operand, int64_t newDim) {
    Shape shape(shapeOf(operand));
    shape.insert(shape.begin() + newDim, 1);
    return b.cast(b.cast(b.reshape(operand, shape), element), accumulatorType(element));
  };
  Value products =
      b.elementwise(EltwiseOpType::Multiply,
                    {factor(op.getLhs(), 2), factor(b.permute(op.getRhs(), {0, 2, 1}), 1)});
  op.replaceAllUsesWith(b.cast(b.reduce(EltwiseOpType::Add, products, {3}), element));
  op.erase();
}

} // namespace

LogicalResult layOutOperands(ModuleOp module, const Target &target) {
  module.walk([&](ttir::DotGeneralOp op) {
    if (roleOf(op) != Role::Anchor)
      return;
    OpBuilder builder(op);
    ttir::Builder b(builder, op.getLoc());
    auto weights = dyn_cast_or_null<ttir::ConstantOp>(viewedOp(op.getRhs()));
    // A broadcast would multiply the weights' size.
    bool canPack =
        weights && !isSplat(weights.getValue()) && sizeOf(op.getRhs()) <= sizeOf(weights);
    int64_t m = shapeOf(op)[1], n = shapeOf(op)[2];
    if (n == 1 || (m == 1 && !canPack && isTransposed(op.getRhs())))
      reduceAlongRows(b, op);
    else if (canPack)
      pack(b, op, Tile(op, target).width);
  });
  return success();
}

} // namespace tenon::cpu
