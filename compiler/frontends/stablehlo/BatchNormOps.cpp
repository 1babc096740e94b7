#include "compiler/frontends/stablehlo/BatchNormOps.h"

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

/// The specification's arithmetic. Its vectors, which have one element for each feature, are shaped
/// to broadcast against the operand.
class Features {
public:
  Features(Lowering &b, Value operand, int64_t dim, const APFloat &epsilon)
      : b(b), others(otherDims(rankOf(operand), dim)), shape(rankOf(operand), 1),
        count(b.scalar(elementOf(operand), llvm::product_of(pick(shapeOf(operand), others)))),
        epsilon(b.scalar(elementOf(operand), epsilon.convertToDouble())),
        size(shapeOf(operand)[dim]) {
    shape[dim] = size;
  }

  Value add(Value x, Value y) { return b.elementwise(Kind::Add, {x, y}); }
  Value sub(Value x, Value y) { return b.elementwise(Kind::Subtract, {x, y}); }
  Value mul(Value x, Value y) { return b.elementwise(Kind::Multiply, {x, y}); }
  Value div(Value x, Value y) { return b.elementwise(Kind::Div, {x, y}); }

  Value spread(Value vector) { return b.reshape(vector, shape); }
  Value flat(Value vector) { return b.reshape(vector, size); }
  Value sum(Value tensor) { return spread(b.reduce(Kind::Add, tensor, others)); }
  Value stddev(Value variance) { return b.elementwise(Kind::Sqrt, add(variance, epsilon)); }
  Value normalize(Value centered, Value variance, Value scale, Value offset) {
    Value normalized = div(centered, stddev(variance));
    Value scaled = mul(spread(scale), normalized);
    return add(scaled, spread(offset));
  }

  Lowering &b;
  Shape others, shape;
  Value count, epsilon;
  int64_t size;
};

} // namespace

bool BatchNormInferenceOp::check(Checker &c) {
  if (!checkOperand(c, *this, getFeatureIndex()))
    return false;
  int64_t features = shapeOf(getInput())[getFeatureIndex()];
  return c.shape("C3", "scale", getScale(), features) &&
         c.shape("C4", "offset", getOffset(), features) &&
         c.shape("C5", "mean", getMean(), features) &&
         c.shape("C6", "variance", getVariance(), features) &&
         c.type("C7", "the result", getResult(), getInput());
}

Lowered BatchNormInferenceOp::lower(Lowering &b) {
  Features f(b, getInput(), getFeatureIndex(), getEpsilon());
  Value centered = f.sub(getInput(), f.spread(getMean()));
  return f.normalize(centered, f.spread(getVariance()), getScale(), getOffset());
}

bool BatchNormTrainingOp::check(Checker &c) {
  if (!checkOperand(c, *this, getFeatureIndex()))
    return false;
  int64_t features = shapeOf(getInput())[getFeatureIndex()];
  return c.shape("C3", "scale", getScale(), features) &&
         c.shape("C4", "offset", getOffset(), features) &&
         c.shape("C5", "batch_mean", getBatchMean(), features) &&
         c.shape("C6", "batch_var", getBatchVar(), features) &&
         c.type("C7", "output", getOutput(), getInput());
}

Lowered BatchNormTrainingOp::lower(Lowering &b) {
  Features f(b, getInput(), getFeatureIndex(), getEpsilon());
  Value mean = f.div(f.sum(getInput()), f.count);
  Value centered = f.sub(getInput(), mean);
  Value variance = f.div(f.sum(f.mul(centered, centered)), f.count);
  return Values{f.normalize(centered, variance, getScale(), getOffset()), f.flat(mean),
                f.flat(variance)};
}

bool BatchNormGradOp::check(Checker &c) {
  return checkOperand(c, *this, getFeatureIndex()) &&
         c.shape("C3", "each gradient", {getGradOutput(), getGradInput()}, shapeOf(getInput())) &&
         c.shape("C5", "scale", getScale(), shapeOf(getInput())[getFeatureIndex()]) &&
         c.shape("C4", "each vector", {getMean(), getVariance(), getGradScale(), getGradOffset()},
                 shapeOf(getScale()));
}

Lowered BatchNormGradOp::lower(Lowering &b) {
  Features f(b, getInput(), getFeatureIndex(), getEpsilon());
  Value grad = getGradOutput(), variance = f.spread(getVariance());
  Value centered = f.sub(getInput(), f.spread(getMean())), stddev = f.stddev(variance);
  Value gradOffset = f.sum(grad);
  Value gradScale = f.sum(f.mul(grad, f.div(centered, stddev)));
  Value viaMean = f.sub(f.mul(grad, f.count), gradOffset);
  Value viaVariance = f.mul(f.sum(f.mul(grad, centered)), centered);
  viaVariance = f.div(viaVariance, f.add(variance, f.epsilon));
  Value gain = f.div(f.div(f.spread(getScale()), stddev), f.count);
  return Values{f.mul(gain, f.sub(viaMean, viaVariance)), f.flat(gradScale), f.flat(gradOffset)};
}

} // namespace tenon::stablehlo

#include "compiler/frontends/stablehlo/BatchNormOps.inc"
