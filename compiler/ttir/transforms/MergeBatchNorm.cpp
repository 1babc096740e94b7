// `(product + bias - mean) * inverse * gamma + beta` becomes `product * scale + shift`, which a
// kernel applies to its sums as it stores them. The scale stays out of the weights, where it could
// overflow, and would round terms that were going to cancel.
#include "compiler/support/Constants.h"
#include "compiler/support/Pass.h"
#include "compiler/ttir/build/Builder.h"
#include "compiler/ttir/transforms/Passes.h"

using namespace mlir;

namespace tenon::ttir {
namespace {

using enum EltwiseOpType;

/// `x kind constant`, where the constant has one element, or one for each channel.
struct Step {
  EltwiseOpType kind;
  ElementsAttr constant;

  bool scales() const { return kind == Multiply || kind == Div; }
};

/// The value of `tensor`, if that is a constant which varies along its last dimension at most.
ElementsAttr perChannel(Value tensor) {
  if (ElementsAttr splat = splatValue(tensor))
    return splat;
  auto constant = tensor.getDefiningOp<ConstantOp>();
  return constant && sizeOf(tensor) == shapeOf(tensor).back() ? constant.getValue() : nullptr;
}

/// The step that is the only use of `x`, if it is one.
std::optional<Step> nextStep(Value x) {
  auto op = x.hasOneUse() ? dyn_cast<ElementwiseOp>(*x.user_begin()) : nullptr;
  if (!op || op->getBlock() != x.getParentBlock() || op->getResult(0).getType() != x.getType())
    return std::nullopt;
  bool isLeft = op->getOperand(0) == x;
  if (!llvm::is_contained({Add, Multiply}, op.getKind()) &&
      !(isLeft && llvm::is_contained({Subtract, Div}, op.getKind())))
    return std::nullopt;
  ElementsAttr constant = perChannel(op->getOperand(isLeft ? 1 : 0));
  return constant ? std::optional(Step{op.getKind(), constant}) : std::nullopt;
}

struct Affine {
  double scale = 1, shift = 0;
};

/// What the steps do to one channel. Empty if the merged constants could overflow or underflow
/// where the steps, taken one by one, do not.
std::optional<Affine> compose(ArrayRef<Step> steps, int64_t channel) {
  auto isModerate = [](double x) {
    return x == 0 || (std::abs(x) >= 0x1p-120 && std::abs(x) <= 0x1p100);
  };
  Affine all;
  for (const Step &step : steps) {
    double constant = FloatElements(step.constant)[channel];
    if (step.kind == Multiply)
      all = {all.scale * constant, all.shift * constant};
    else if (step.kind == Div)
      all = {all.scale / constant, all.shift / constant};
    else
      all.shift += step.kind == Add ? constant : -constant;
    if (!isModerate(constant) || !isModerate(all.scale) || !isModerate(all.shift))
      return std::nullopt;
  }
  return all;
}

Tensor channelConstant(Builder &b, Type element, ArrayRef<double> values) {
  auto rounded = llvm::map_to_vector(
      values, [&](double value) -> Attribute { return FloatAttr::get(element, value); });
  auto type = RankedTensorType::get(std::ssize(values), element);
  return b.constant(DenseElementsAttr::get(type, rounded));
}

void mergeAfter(Operation *product) {
  Value result = product->getResult(0);
  Type element = elementOf(result);
  // Narrower types would lose visible accuracy in the merged constants.
  if (!(element.isF32() || element.isF64()) || rankOf(result) == 0 || sizeOf(result) == 0 ||
      !shapeOf(result).back().isStatic())
    return;

  SmallVector<Step> steps;
  auto conv = dyn_cast<Conv2dOp>(product);
  ElementsAttr bias = conv && conv.getBias() ? perChannel(conv.getBias()) : nullptr;
  bool takesBias = bias && bias.getElementType() == element;
  if (takesBias)
    steps.push_back({Add, bias});
  while (std::optional<Step> step = nextStep(result)) {
    steps.push_back(*step);
    result = result.user_begin()->getResult(0);
  }
  bool scales = llvm::any_of(steps, std::mem_fn(&Step::scales));
  bool shifts = !llvm::all_of(steps, std::mem_fn(&Step::scales));
  size_t mergedSteps = shifts ? 2 : 1;
  if (!scales || steps.size() <= mergedSteps)
    return;

  SmallVector<double> scale, shift;
  for (int64_t channel : llvm::seq(shapeOf(result).back().staticValue())) {
    std::optional<Affine> all = compose(steps, channel);
    if (!all)
      return;
    scale.push_back(all->scale);
    shift.push_back(all->shift);
  }
  if (takesBias)
    conv.getBiasMutable().clear();
  OpBuilder builder(result.getDefiningOp());
  Builder b(builder, product->getLoc());
  Tensor scaled = Tensor(b, product->getResult(0)) * channelConstant(b, element, scale);
  if (!shifts)
    return result.replaceAllUsesWith(scaled);
  Value shifted = scaled + channelConstant(b, element, shift);
  shifted.getDefiningOp()->setAttr(mayFuseAttr, builder.getUnitAttr());
  result.replaceAllUsesWith(shifted);
}

LogicalResult mergeBatchNorms(ModuleOp module) {
  module.walk([](Operation *op) {
    if (isa<Conv2dOp, DotGeneralOp>(op))
      mergeAfter(op);
  });
  return success();
}

} // namespace

std::unique_ptr<Pass> createMergeBatchNormPass() {
  return modulePass<TTIRDialect>("ttir-merge-batch-norm",
                                 "Merge the constants after a product into a scale and a shift",
                                 mergeBatchNorms);
}

} // namespace tenon::ttir
