#include "compiler/ttir/transforms/Passes.h"

#include "compiler/support/Pass.h"
#include "compiler/ttir/build/Builder.h"
#include "compiler/ttir/ir/Shapes.h"

#include "mlir/IR/PatternMatch.h"
#include "mlir/Pass/PassRegistry.h"
#include "mlir/Transforms/GreedyPatternRewriteDriver.h"
#include "mlir/Transforms/Passes.h"

using namespace mlir;

namespace tenon::ttir {
namespace {

LogicalResult decompose(CompositeOp op, PatternRewriter &rewriter) {
  Builder b(rewriter, op.getLoc());
  rewriter.replaceOp(op, op.decompose(b));
  return success();
}

/// Orders the dimensions of `input` as the three groups say, and makes one of each group.
Value collapse(Builder &b, Value input, Ints first, Ints second, Ints third) {
  auto size = [&](Ints dims) { return llvm::product_of(pick(shapeOf(input), dims)); };
  return b.reshape(b.permute(input, join({first, second, third})),
                   {size(first), size(second), size(third)});
}

LogicalResult dotToBatchMatmul(DotGeneralOp op, PatternRewriter &rewriter) {
  if (isBatchMatmul(op))
    return failure();
  Builder b(rewriter, op.getLoc());
  Shape lhsBatch = op.getBatchDimsLhs(), lhsContract = op.getContractDimsLhs();
  Shape rhsBatch = op.getBatchDimsRhs(), rhsContract = op.getContractDimsRhs();
  Shape rows = otherDims(rankOf(op.getLhs()), join({lhsBatch, lhsContract}));
  Shape columns = otherDims(rankOf(op.getRhs()), join({rhsBatch, rhsContract}));
  Value lhs = collapse(b, op.getLhs(), lhsBatch, rows, lhsContract);
  Value rhs = collapse(b, op.getRhs(), rhsBatch, rhsContract, columns);
  rewriter.replaceOp(op, b.reshape(b.batchMatmul(lhs, rhs, elementOf(op)), shapeOf(op)));
  return success();
}

/// Applies `pattern` until it no longer matches, also to the ops that it builds.
template <class OpType>
PassBody everywhere(LogicalResult (*pattern)(OpType, PatternRewriter &)) {
  return [pattern](ModuleOp module) {
    struct Pattern : RewritePattern {
      Pattern(MLIRContext *context, decltype(pattern) body)
          : RewritePattern(MatchAnyOpTypeTag(), 1, context), body(body) {}
      LogicalResult matchAndRewrite(Operation *op, PatternRewriter &rewriter) const override {
        return isa<OpType>(op) ? body(cast<OpType>(op), rewriter) : failure();
      }
      decltype(pattern) body;
    };
    RewritePatternSet patterns(module.getContext());
    patterns.add<Pattern>(module.getContext(), pattern);
    return applyPatternsGreedily(module, std::move(patterns));
  };
}

void addExactPasses(OpPassManager &passes) {
  // CSE shows patterns that two values are one, and patterns make more values equal.
  passes.addPass(createCSEPass());
  passes.addPass(createCanonicalizerPass(GreedyRewriteConfig().setUseTopDownTraversal()));
  passes.addPass(createCSEPass());
}

} // namespace

bool isBatchMatmul(DotGeneralOp op) {
  return rankOf(op.getLhs()) == 3 && rankOf(op.getRhs()) == 3 && op.getBatchDimsLhs() == Shape{0} &&
         op.getBatchDimsRhs() == Shape{0} && op.getContractDimsLhs() == Shape{2} &&
         op.getContractDimsRhs() == Shape{1};
}

std::unique_ptr<Pass> createDecomposePass() {
  return modulePass<TTIRDialect>("ttir-decompose", "Replace composites by primitives",
                                 everywhere(decompose));
}

std::unique_ptr<Pass> createDotToBatchMatmulPass() {
  return modulePass<TTIRDialect>("ttir-dot-to-batch-matmul",
                                 "Write every dot_general as views around a batched matmul",
                                 everywhere(dotToBatchMatmul));
}

void addSimplifyPasses(OpPassManager &passes, bool exact) {
  addExactPasses(passes);
  if (exact)
    return;
  passes.addPass(createMergeBatchNormPass());
  addExactPasses(passes);
}

void registerPasses() {
  registerPass(createDecomposePass);
  registerPass(createDotToBatchMatmulPass);
  registerPass(createMergeBatchNormPass);
  registerPass(createHoistChecksPass);
  struct Options : PassPipelineOptions<Options> {
    Option<bool> exact{*this, "exact", llvm::cl::desc("Keep every bit of every result")};
  };
  PassPipelineRegistration<Options>(
      "ttir-simplify", "Canonicalize, and merge equal ops and the steps of batch norms",
      [](OpPassManager &passes, const Options &options) {
        addSimplifyPasses(passes, options.exact);
      });
}

} // namespace tenon::ttir
