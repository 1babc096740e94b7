#include "compiler/ttir/transforms/Passes.h"

#include "compiler/support/Pass.h"
#include "compiler/ttir/build/Order.h"
#include "compiler/ttir/ir/RunningTotalOp.h"

#include "mlir/IR/PatternMatch.h"
#include "mlir/Pass/PassRegistry.h"
#include "mlir/Transforms/GreedyPatternRewriteDriver.h"
#include "mlir/Transforms/Passes.h"

using namespace mlir;

namespace tenon::ttir {
namespace {

Value decompose(Builder &b, CompositeOp op) { return op.decompose(b); }

Value takeSteps(Builder &b, RunningTotalOp op) {
  return runningTotalInSteps(*op.getKind(), {b, op.getInput()}, op.getDim());
}

/// Orders the dimensions of `input` as the three groups say, and makes one of each group.
Value collapse(Builder &b, Value input, Ints first, Ints second, Ints third) {
  auto size = [&](Ints dims) { return pick(shapeOf(input), dims).product(); };
  return b.reshape(b.permute(input, join({first, second, third})),
                   {size(first), size(second), size(third)});
}

Value dotToBatchMatmul(Builder &b, DotGeneralOp op) {
  if (isBatchMatmul(op))
    return {};
  Dims lhsBatch = op.getBatchDimsLhs(), lhsContract = op.getContractDimsLhs();
  Dims rhsBatch = op.getBatchDimsRhs(), rhsContract = op.getContractDimsRhs();
  Dims rows = otherDims(rankOf(op.getLhs()), join({lhsBatch, lhsContract}));
  Dims columns = otherDims(rankOf(op.getRhs()), join({rhsBatch, rhsContract}));
  Value lhs = collapse(b, op.getLhs(), lhsBatch, rows, lhsContract);
  Value rhs = collapse(b, op.getRhs(), rhsBatch, rhsContract, columns);
  return b.batchMatmul(lhs, rhs, elementOf(op)).reshape(shapeOf(op));
}

/// Replaces an op by what `formula` builds, unless that is null.
template <class OpType>
struct Replace : RewritePattern {
  using Formula = Value (*)(Builder &, OpType);

  Replace(MLIRContext *context, Formula formula, bool *hasFailed)
      : RewritePattern(MatchAnyOpTypeTag(), 1, context), formula(formula), hasFailed(hasFailed) {}

  LogicalResult matchAndRewrite(Operation *op, PatternRewriter &rewriter) const override {
    if (*hasFailed || !isa<OpType>(op))
      return failure();
    Builder b(rewriter, op->getLoc());
    Lowered built = tryBuild(op, [&] { return formula(b, cast<OpType>(op)); });
    *hasFailed = !built;
    if (!built || !built->front())
      return failure();
    rewriter.replaceOp(op, *built);
    return success();
  }

  Formula formula;
  /// To MLIR, a pattern that fails has only not matched.
  bool *hasFailed;
};

/// Applies `formula` to every op of its type, also to those that it builds.
template <class OpType>
PassBody everywhere(Value (*formula)(Builder &, OpType)) {
  return [formula](ModuleOp module) {
    bool hasFailed = false;
    RewritePatternSet patterns(module.getContext());
    patterns.add<Replace<OpType>>(module.getContext(), formula, &hasFailed);
    LogicalResult converged = applyPatternsGreedily(module, std::move(patterns));
    return success(succeeded(converged) && !hasFailed);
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
  return rankOf(op.getLhs()) == 3 && rankOf(op.getRhs()) == 3 && op.getBatchDimsLhs() == Dims{0} &&
         op.getBatchDimsRhs() == Dims{0} && op.getContractDimsLhs() == Dims{2} &&
         op.getContractDimsRhs() == Dims{1};
}

std::unique_ptr<Pass> createDecomposePass() {
  return modulePass<TTIRDialect>("ttir-decompose", "Replace composites by primitives",
                                 everywhere(decompose));
}

std::unique_ptr<Pass> createExpandRunningTotalsPass() {
  return modulePass<TTIRDialect>("ttir-expand-running-totals",
                                 "Replace each running total by steps that double its run",
                                 everywhere(takeSteps));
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
  registerPass(createExpandRunningTotalsPass);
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
