#include "compiler/ttir/ir/CallbackOp.h"
#include "compiler/ttir/transforms/canonicalize/Rules.h"

#include "compiler/support/Constants.h"

#include "mlir/IR/PatternMatch.h"

using namespace mlir;

namespace tenon::ttir {
namespace {

struct ApplyRules : RewritePattern {
  explicit ApplyRules(MLIRContext *context) : RewritePattern(MatchAnyOpTypeTag(), 1, context) {}

  LogicalResult matchAndRewrite(Operation *op, PatternRewriter &rewriter) const override {
    if (!isa_and_nonnull<TTIRDialect>(op->getDialect()) || op->getNumResults() == 0 ||
        isa<CallbackOp, ConstantOp, WhileOp, CaseOp>(op))
      return failure();
    Builder b(rewriter, op->getLoc());
    Builder::Values results = simplifyEmpty(b, op);
    if (results.empty()) {
      auto elementwise = dyn_cast<ElementwiseOp>(op);
      results = {elementwise ? simplifyElementwise(b, elementwise) : simplifyView(b, op)};
    }
    if (!results.front())
      return failure();
    rewriter.replaceOp(op, results);
    return success();
  }
};

/// Frameworks pass weights round a loop unchanged. Outside it they can be packed, and are not
/// copied.
LogicalResult hoistInvariants(WhileOp op, PatternRewriter &rewriter) {
  Block &cond = op.getCond().front(), &body = op.getBody().front();
  llvm::BitVector invariant(op.getNumResults());
  SmallVector<Value> inits;
  for (auto [index, init] : llvm::enumerate(op.getInits())) {
    Value next = body.back().getOperand(index);
    if (next != body.getArgument(index) && next != init && sizeOf(init) != 0) {
      inits.push_back(init);
      continue;
    }
    invariant.set(index);
    rewriter.replaceAllUsesWith({cond.getArgument(index), body.getArgument(index)}, {init, init});
  }
  if (invariant.none())
    return failure();
  rewriter.modifyOpInPlace(&body.back(), [&] { body.back().eraseOperands(invariant); });
  cond.eraseArguments(invariant);
  body.eraseArguments(invariant);
  auto loop = WhileOp::create(rewriter, op.getLoc(), ValueRange(inits).getTypes(), inits);
  rewriter.inlineRegionBefore(op.getCond(), loop.getCond(), loop.getCond().end());
  rewriter.inlineRegionBefore(op.getBody(), loop.getBody(), loop.getBody().end());
  SmallVector<Value> results;
  auto carried = loop.result_begin();
  for (auto [index, init] : llvm::enumerate(op.getInits()))
    results.push_back(invariant[index] ? init : *carried++);
  rewriter.replaceOp(op, results);
  return success();
}

LogicalResult inlineKnownBranch(CaseOp op, PatternRewriter &rewriter) {
  ElementsAttr index = splatValue(op.getIndex());
  if (!index)
    return failure();
  Block &branch =
      op->getRegion(elementBits(index, 0).getLimitedValue(op->getNumRegions() - 1)).front();
  Operation *yield = branch.getTerminator();
  rewriter.inlineBlockBefore(&branch, op);
  rewriter.replaceOp(op, yield->getOperands());
  rewriter.eraseOp(yield);
  return success();
}

} // namespace

void TTIRDialect::getCanonicalizationPatterns(RewritePatternSet &patterns) const {
  patterns.add<ApplyRules>(getContext()).add(hoistInvariants).add(inlineKnownBranch);
}

} // namespace tenon::ttir
