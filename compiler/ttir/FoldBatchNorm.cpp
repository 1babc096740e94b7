#include "compiler/support/Pass.h"
#include "compiler/ttir/Builder.h"
#include "compiler/ttir/Passes.h"
#include "compiler/ttir/Shapes.h"

using namespace mlir;

namespace tenon::ttir {
namespace {

using enum fb::EltwiseOpType;

/// `x op constant`, where the constant varies along the last dimension at most.
struct Step {
  ElementwiseOp op;
  Value constant;

  bool scales() { return op.getKind() == Multiply || op.getKind() == Div; }
};

/// The step that is the only use of `x`, if it is one.
std::optional<Step> nextStep(Value x, const DenseSet<Value> &constants) {
  auto op = x.hasOneUse() ? dyn_cast<ElementwiseOp>(*x.user_begin()) : nullptr;
  if (!op || op->getBlock() != x.getParentBlock() || op->getResult(0).getType() != x.getType())
    return std::nullopt;
  bool isLeft = op->getOperand(0) == x;
  if (!llvm::is_contained({Add, Multiply}, op.getKind()) &&
      !(isLeft && llvm::is_contained({Subtract, Div}, op.getKind())))
    return std::nullopt;
  Value other = op->getOperand(isLeft ? 1 : 0);
  if (!constants.contains(other) || (rankOf(other) > 0 && sizeOf(other) != shapeOf(other).back()))
    return std::nullopt;
  return Step{op, other};
}

/// The dimension of the weight that becomes the last of the result, or -1.
int64_t channelDim(Operation *product) {
  auto dot = dyn_cast<DotGeneralOp>(product);
  if (!dot)
    return 0;
  Shape free =
      otherDims(rankOf(dot.getRhs()), join({dot.getBatchDimsRhs(), dot.getContractDimsRhs()}));
  return free.empty() ? -1 : free.back();
}

/// A scaled copy of a weight that has other uses would double the model's size.
bool isShared(Value weight) {
  while (weight.hasOneUse() && isa_and_nonnull<PermuteOp, ReshapeOp>(weight.getDefiningOp()))
    weight = weight.getDefiningOp()->getOperand(0);
  return !weight.hasOneUse();
}

void fold(Operation *product, const DenseSet<Value> &constants) {
  Value result = product->getResult(0), weight = product->getOperand(1);
  auto conv = dyn_cast<Conv2dOp>(product);
  Value bias = conv ? conv.getBias() : nullptr;
  int64_t dim = channelDim(product);
  // Rounding a scaled weight to a type narrower than f32 would cost visible accuracy.
  Type element = elementOf(result);
  if (!(element.isF32() || element.isF64()) || elementOf(weight) != element || dim < 0 ||
      !constants.contains(weight) || isShared(weight) || (bias && !constants.contains(bias)))
    return;

  SmallVector<Step> steps;
  for (; std::optional<Step> step = nextStep(result, constants); result = step->op->getResult(0))
    steps.push_back(*step);
  if (llvm::none_of(steps, [](Step step) { return step.scales(); }))
    return;

  OpBuilder builder(steps.back().op);
  Builder b(builder, product->getLoc());
  for (Step step : steps) {
    EltwiseOpType kind = step.op.getKind();
    if (step.scales()) {
      Shape shape(rankOf(weight), 1);
      shape[dim] = sizeOf(step.constant);
      weight = b.elementwise(kind, {weight, b.reshape(step.constant, shape)});
    }
    if (bias)
      bias = b.elementwise(kind, {bias, step.constant});
    else if (!step.scales())
      bias = kind == Add ? step.constant : b.elementwise(Neg, step.constant);
  }
  if (conv && bias)
    bias = b.broadcast(bias, {1, 1, 1, shapeOf(result).back()});
  Operation *scaled = builder.clone(*product);
  scaled->setOperand(1, weight);
  Value folded = scaled->getResult(0);
  if (conv && bias)
    cast<Conv2dOp>(scaled).getBiasMutable().assign(bias);
  else if (bias)
    folded = b.elementwise(Add, {folded, bias});
  result.replaceAllUsesWith(folded);
  for (Step step : llvm::reverse(steps))
    step.op->erase();
  product->erase();
}

LogicalResult foldBatchNorms(ModuleOp module) {
  DenseSet<Value> constants;
  SmallVector<Operation *> products;
  module.walk([&](Operation *op) {
    if (!isa_and_nonnull<TTIRDialect>(op->getDialect()) || op->getNumRegions() > 0)
      return;
    if (llvm::all_of(op->getOperands(), [&](Value value) { return constants.contains(value); }))
      constants.insert_range(op->getResults());
    else if (isa<Conv2dOp, DotGeneralOp>(op))
      products.push_back(op);
  });
  for (Operation *product : products)
    fold(product, constants);
  return success();
}

} // namespace

std::unique_ptr<Pass> createFoldBatchNormPass() {
  return modulePass<TTIRDialect>(
      "ttir-fold-batch-norm", "Move per-channel constants into weights and biases", foldBatchNorms);
}

} // namespace tenon::ttir
