// Softmax and the norms. A norm also gives the statistics that its gradient needs.
#include "compiler/ttir/build/Normalization.h"

#include "compiler/frontends/aten/Rule.h"

using namespace mlir;
using namespace tenon::ttir;

namespace tenon::aten {
namespace {

template <Tensor (*formula)(Tensor, int64_t)>
Results alongDim(const Call &op) {
  return formula(atLeast1d(op.tensor("self")), op.integer("dim"));
}

/// A row that is all `-inf` gives zeros.
Results safeSoftmax(const Call &op) {
  Tensor x = widen(atLeast1d(op.as("self", op.element())));
  int64_t dim = op.integer("dim");
  return where(equal(x.max(dim), -INFINITY), 0, softmax(x, dim));
}

Tensor inverseDeviation(const Call &op, Moments statistics) {
  return rsqrt(statistics.variance + op.real("eps"));
}

Results normalizeLayer(const Call &op) {
  Tensor x = op.tensor("input");
  Dims dims = llvm::to_vector(llvm::seq<int64_t>(-std::ssize(op.sizes("normalized_shape")), 0));
  Moments statistics = moments(x.atLeastF32(), dims);
  Tensor normalized = layerNorm({.input = x,
                                 .weight = op.optionalTensor("weight"),
                                 .bias = op.optionalTensor("bias"),
                                 .dims = dims,
                                 .epsilon = op.real("eps")});
  // PyTorch gives an empty row the mean 0.
  Tensor mean = sizeOf(x) == 0 ? op.b.zeros(op.shape(1), op.element(1)) : statistics.mean;
  return {normalized, mean, inverseDeviation(op, statistics)};
}

Results normalizeGroups(const Call &op) {
  Tensor x = op.tensor("input");
  int64_t groups = op.integer("group");
  Tensor normalized = groupNorm({.input = x,
                                 .weight = op.optionalTensor("weight"),
                                 .bias = op.optionalTensor("bias"),
                                 .channelDim = 1,
                                 .groups = groups,
                                 .epsilon = op.real("eps")});
  Tensor grouped = x.atLeastF32().unflatten(1, {groups, x.size(1) / groups});
  Moments statistics = moments(grouped, otherDims(grouped.rank(), {0, 1}));
  return {normalized, statistics.mean, inverseDeviation(op, statistics)};
}

/// With channels last, as a convolution leaves them, the constants merge into its kernel.
Tensor normalizeChannels(const Call &op, Moments statistics) {
  return channelsFirst(batchNorm({.input = channelsLast(op.tensor("input")),
                                  .weight = op.optionalTensor("weight"),
                                  .bias = op.optionalTensor("bias"),
                                  .statistics = statistics,
                                  .channelDim = -1,
                                  .epsilon = op.real("eps")}));
}

Results normalizeBatchForInference(const Call &op) {
  Moments running{.mean = op.tensor("running_mean"), .variance = op.tensor("running_var")};
  Tensor variance = running.variance.atLeastF32();
  return {normalizeChannels(op, running), running.mean, rsqrt(variance + op.real("eps"))};
}

Results normalizeBatchForTraining(const Call &op) {
  need(op.flag("training"), "running statistics, outside training");
  Tensor x = channelsLast(op.tensor("input")).atLeastF32();
  Moments statistics = moments(x, otherDims(x.rank() - 1, {}));
  return {normalizeChannels(op, statistics), statistics.mean, inverseDeviation(op, statistics)};
}

} // namespace

Rules normalizationRules() {
  return {
      {"_softmax", alongDim<softmax>},
      {"_log_softmax", alongDim<logSoftmax>},
      {"_safe_softmax", safeSoftmax},
      {"native_layer_norm", normalizeLayer},
      {"native_group_norm", normalizeGroups},
      {"_native_batch_norm_legit_no_training", normalizeBatchForInference},
      {"_native_batch_norm_legit.no_stats", normalizeBatchForTraining},
  };
}

} // namespace tenon::aten
