// The rewrites of the cpu target that change rounding. docs/numerics.md lists them.
#include "compiler/targets/cpu/Transforms.h"
#include "compiler/targets/cpu/fuse/FusionKind.h"
#include "compiler/targets/cpu/prepare/WinogradConvolution.h"

using namespace mlir;

namespace tenon::cpu {
namespace {

using ttir::Kind;
using ttir::Tensor;

/// Whether `op` is `exp(x) / sum(exp(x))` in f32.
bool isSoftmaxDivision(ElementwiseOp op) {
  if (op.getKind() != Kind::Div || !elementOf(op->getOperand(0)).isF32())
    return false;
  Value terms = op->getOperand(0);
  auto exp = terms.getDefiningOp<ElementwiseOp>();
  auto sum = skipViews(op->getOperand(1)).getDefiningOp<ttir::SumOp>();
  return exp && exp.getKind() == Kind::Exp && sum && sum.getInput() == terms;
}

/// A division takes as long as twenty multiplications, and a softmax needs only one for each row.
Value normalizeByReciprocal(Tensor terms, Tensor total) {
  // The reciprocal of a tiny total would overflow. Scaling both sides by a power of two is exact.
  Tensor scale = where(total < 0x1p-100, 0x1p64, scalarLike(total, 1));
  return terms * scale * (1 / (total * scale));
}

/// Null if there is none.
Value buildFasterForm(Operation *op, const Target &target) {
  OpBuilder builder(op);
  ttir::Builder b(builder, op->getLoc());
  // Transformed weights would not survive being rounded to a narrow type.
  if (auto conv = dyn_cast<ttir::Conv2dOp>(op); conv && target.weightType.empty())
    return convolveByWinograd(b, conv, target);
  if (auto division = dyn_cast<ElementwiseOp>(op); division && isSoftmaxDivision(division))
    return normalizeByReciprocal(Tensor(b, op->getOperand(0)), Tensor(b, op->getOperand(1)));
  return {};
}

} // namespace

LogicalResult rewriteInexactly(ModuleOp module, const Target &target) {
  if (target.isExact)
    return success();
  module.walk([&](Operation *op) {
    if (Value faster = buildFasterForm(op, target)) {
      op->getResult(0).replaceAllUsesWith(faster);
      op->erase();
    }
  });
  return success();
}

} // namespace tenon::cpu
