#include "compiler/ttir/build/Normalization.h"
#include "compiler/frontends/ttmlir/Rule.h"

namespace tenon::ttmlir {
namespace {

Results softmax(const Source &op) { return ttir::softmax(op.operand(0), op.integer("dimension")); }

template <Tensor (*norm)(const ttir::NormArguments &)>
Results normalizeLastDims(const Source &op) {
  Tensor input = op.operand(0);
  Dims shape = op.ints("normalized_shape"), allDims = ttir::otherDims(input.rank(), {});
  need(std::ssize(shape) <= input.rank() &&
           demandEqual(input.shape().take_back(shape.size()), shape),
       "a `normalized_shape` that ends the input's");
  return norm({.input = input,
               .weight = op.optionalOperand(1),
               .bias = op.optionalOperand(2),
               .dims = Ints(allDims).take_back(shape.size()),
               .epsilon = op.number("epsilon", 1e-5)});
}

/// The mask, operand 1, only tells TT-NN where the groups lie in its tiles.
Results groupNorm(const Source &op) {
  return ttir::groupNorm({.input = op.operand(0),
                          .weight = op.optionalOperand(2),
                          .bias = op.optionalOperand(3),
                          .channelDim = op.integer("channel_dim", 3),
                          .groups = op.integer("num_groups"),
                          .epsilon = op.number("epsilon", 1e-12)});
}

/// In training it also gives the running mean and variance, updated.
Results batchNorm(const Source &op) {
  auto [input, weight, bias, runningMean, runningVariance] = op.operands<5>();
  Tensor x = input.atLeastF32();
  int64_t channelDim = x.axis(op.integer("dimension"));
  auto normalize = [&](const ttir::Moments &statistics) {
    return ttir::batchNorm({.input = x,
                            .weight = weight,
                            .bias = bias,
                            .statistics = statistics,
                            .channelDim = channelDim,
                            .epsilon = op.number("epsilon")});
  };
  if (op.is("batch_norm_inference"))
    return normalize({.mean = runningMean, .variance = runningVariance});

  ttir::Moments batch = moments(x, ttir::otherDims(x.rank(), channelDim));
  double momentum = op.number("momentum");
  auto update = [&](Tensor running, Tensor ofBatch) {
    Tensor old = running.atLeastF32().along(x, channelDim);
    return (ofBatch * momentum + old * (1 - momentum)).reshape(running.shape());
  };
  return {normalize(batch), update(runningMean, batch.mean),
          update(runningVariance, batch.variance)};
}

} // namespace

Rules normalizationRules() {
  return {
      {"softmax", softmax},
      {"layer_norm", normalizeLastDims<ttir::layerNorm>},
      {"rms_norm", normalizeLastDims<ttir::rmsNorm>},
      {"group_norm", groupNorm},
      {"batch_norm_inference batch_norm_training", batchNorm},
  };
}

} // namespace tenon::ttmlir
