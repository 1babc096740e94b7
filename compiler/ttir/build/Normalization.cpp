#include "compiler/ttir/build/Normalization.h"

namespace tenon::ttir {
namespace {

Tensor affine(Tensor x, Tensor weight, Tensor bias) {
  if (weight)
    x = x * weight.atLeastF32();
  if (bias)
    x = x + bias.atLeastF32();
  return x;
}

Tensor divideByRootMeanSquare(Tensor x, Ints dims, double epsilon) {
  Tensor meanSquare = (x * x).mean(dims);
  return x * rsqrt(meanSquare + epsilon);
}

/// `vector`, if it is there, shaped to broadcast along the channels of `x`.
Tensor perChannel(Tensor vector, Tensor x, int64_t channelDim) {
  return vector ? vector.atLeastF32().along(x, channelDim) : vector;
}

} // namespace

Tensor softmax(Tensor input, int64_t dim) {
  Tensor x = input.atLeastF32();
  // The cpu target knows a softmax by this quotient of an `exp` and its own sum.
  Tensor weights = exp(x - x.max(dim));
  return weights / weights.sum(dim);
}

Tensor logSoftmax(Tensor input, int64_t dim) {
  Tensor x = input.atLeastF32();
  Tensor shifted = x - x.max(dim);
  return shifted - log(exp(shifted).sum(dim));
}

Moments moments(Tensor input, Ints dims) {
  // Two passes: `mean(x * x) - mean * mean` would cancel where the mean is large.
  Tensor mean = input.mean(dims);
  Tensor centered = input - mean;
  return {.mean = mean, .variance = (centered * centered).mean(dims)};
}

Tensor layerNorm(const NormArguments &arguments) {
  NormArguments centered = arguments;
  Tensor x = arguments.input.atLeastF32();
  centered.input = x - x.mean(arguments.dims);
  return rmsNorm(centered);
}

Tensor rmsNorm(const NormArguments &arguments) {
  const auto &[input, weight, bias, dims, epsilon] = arguments;
  return affine(divideByRootMeanSquare(input.atLeastF32(), dims, epsilon), weight, bias);
}

Tensor groupNorm(const GroupNormArguments &arguments) {
  const auto &[input, weight, bias, channelDim, groups, epsilon] = arguments;
  int64_t groupDim = input.axis(channelDim);
  need(groups > 0 && groupDim > 0, "groups, and a batch before the channels");
  Tensor grouped =
      input.atLeastF32().unflatten(groupDim, {groups, input.size(channelDim) / groups});
  Dims dims = otherDims(grouped.rank(), {0, groupDim});
  Tensor x = layerNorm({.input = grouped, .dims = dims, .epsilon = epsilon}).reshape(input.shape());
  return affine(x, perChannel(weight, x, channelDim), perChannel(bias, x, channelDim));
}

Tensor batchNorm(const BatchNormArguments &arguments) {
  const auto &[input, weight, bias, statistics, channelDim, epsilon] = arguments;
  Tensor x = input.atLeastF32();
  Tensor centered = x - perChannel(statistics.mean, x, channelDim);
  Tensor deviation = sqrt(perChannel(statistics.variance, x, channelDim) + epsilon);
  Tensor scale = weight ? perChannel(weight, x, channelDim) / deviation : 1 / deviation;
  return affine(centered, scale, perChannel(bias, x, channelDim));
}

} // namespace tenon::ttir
