#include "compiler/frontends/stablehlo/BatchNormOps.h"

#include "compiler/ttir/build/Normalization.h"

using namespace mlir;

namespace tenon::stablehlo {
namespace {

bool checkOperand(Checker &c, Operation *op, int64_t feature) {
  Type element = elementOf(op->getOperand(0));
  return c.require("I1", isa<FloatType>(expressedType(element)), "the operand must hold floats") &&
         c.inRange("C1", "feature_index", feature, rankOf(op->getOperand(0))) &&
         c.element("C2", "each operand", op->getOperands(), element) &&
         c.element("C2", "each result", op->getResults(), element);
}

/// The specification's formula, which rounds each step to the operand's type and divides before it
/// scales. `ttir::batchNorm` does neither, and so gives other bits.
template <class Op>
Tensor normalize(Lowering &b, Op op, const ttir::Moments &moments) {
  Tensor x(b, op.getInput());
  auto perFeature = [&](Value vector) { return Tensor(b, vector).along(x, op.getFeatureIndex()); };
  Tensor centered = x - perFeature(moments.mean);
  Tensor stddev = sqrt(perFeature(moments.variance) + op.getEpsilon().convertToDouble());
  return perFeature(op.getScale()) * (centered / stddev) + perFeature(op.getOffset());
}

} // namespace

bool BatchNormInferenceOp::check(Checker &c) {
  if (!checkOperand(c, *this, getFeatureIndex()))
    return false;
  Size features = shapeOf(getInput())[getFeatureIndex()];
  return c.shape("C3", "scale", getScale(), features) &&
         c.shape("C4", "offset", getOffset(), features) &&
         c.shape("C5", "mean", getMean(), features) &&
         c.shape("C6", "variance", getVariance(), features) &&
         c.type("C7", "the result", getResult(), getInput());
}

Lowered BatchNormInferenceOp::lower(Lowering &b) {
  return normalize(b, *this, {.mean = {b, getMean()}, .variance = {b, getVariance()}});
}

bool BatchNormTrainingOp::check(Checker &c) {
  if (!checkOperand(c, *this, getFeatureIndex()))
    return false;
  Size features = shapeOf(getInput())[getFeatureIndex()];
  return c.shape("C3", "scale", getScale(), features) &&
         c.shape("C4", "offset", getOffset(), features) &&
         c.shape("C5", "batch_mean", getBatchMean(), features) &&
         c.shape("C6", "batch_var", getBatchVar(), features) &&
         c.type("C7", "output", getOutput(), getInput());
}

Lowered BatchNormTrainingOp::lower(Lowering &b) {
  Tensor x(b, getInput());
  int64_t feature = getFeatureIndex();
  ttir::Moments batch = moments(x, otherDims(x.rank(), feature));
  return Values{normalize(b, *this, batch), batch.mean.reshape(x.size(feature)),
                batch.variance.reshape(x.size(feature))};
}

bool BatchNormGradOp::check(Checker &c) {
  return checkOperand(c, *this, getFeatureIndex()) &&
         c.shape("C3", "each gradient", {getGradOutput(), getGradInput()}, shapeOf(getInput())) &&
         c.shape("C5", "scale", getScale(), shapeOf(getInput())[getFeatureIndex()]) &&
         c.shape("C4", "each vector", {getMean(), getVariance(), getGradScale(), getGradOffset()},
                 shapeOf(getScale()));
}

Lowered BatchNormGradOp::lower(Lowering &b) {
  Tensor x(b, getInput()), grad(b, getGradOutput());
  int64_t feature = getFeatureIndex();
  auto perFeature = [&](Value vector) { return Tensor(b, vector).along(x, feature); };
  Dims others = otherDims(x.rank(), feature);
  Tensor count = sizeLike(x, pick(x.shape(), others).product());

  Tensor centered = x - perFeature(getMean());
  Tensor variance = perFeature(getVariance()) + getEpsilon().convertToDouble();
  Tensor stddev = sqrt(variance);
  Tensor gradOffset = grad.sum(others);
  Tensor gradScale = (grad * (centered / stddev)).sum(others);
  Tensor viaMean = grad * count - gradOffset;
  Tensor viaVariance = (grad * centered).sum(others) * centered / variance;
  Tensor gain = perFeature(getScale()) / stddev / count;
  return Values{gain * (viaMean - viaVariance), gradScale.reshape(x.size(feature)),
                gradOffset.reshape(x.size(feature))};
}

} // namespace tenon::stablehlo

#include "compiler/frontends/stablehlo/BatchNormOps.inc"
