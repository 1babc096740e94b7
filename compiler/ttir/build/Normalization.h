// Softmax and the norms. Each computes in f32 or wider and gives that type, so that its caller
// rounds once. A weight or a bias may be absent.
#pragma once

#include "compiler/ttir/build/Builder.h"

namespace tenon::ttir {

/// `exp(x) / sum(exp(x))` along `dim`. Taking the maximum off first keeps `exp` from overflowing.
Tensor softmax(Tensor input, int64_t dim);
/// `x - log(sum(exp(x)))`, which stays finite where the softmax underflows.
Tensor logSoftmax(Tensor input, int64_t dim);

/// The variance divides by the number of elements, not by one less.
struct Moments {
  Tensor mean, variance;
};

/// In the input's own type, and with `dims` kept with size 1.
Moments moments(Tensor input, Ints dims);

/// `weight` and `bias` broadcast against the input.
struct NormArguments {
  Tensor input;
  Tensor weight = {};
  Tensor bias = {};
  Ints dims;
  double epsilon;
};

/// `(x - mean) * rsqrt(variance + epsilon) * weight + bias`, with the moments taken over `dims`.
Tensor layerNorm(const NormArguments &arguments);
/// `x * rsqrt(mean(x * x) + epsilon) * weight + bias`.
Tensor rmsNorm(const NormArguments &arguments);

/// `weight` and `bias` have one element for each channel.
struct GroupNormArguments {
  Tensor input;
  Tensor weight = {};
  Tensor bias = {};
  int64_t channelDim;
  int64_t groups;
  double epsilon;
};

/// A layer norm of each group of adjacent channels, in each element of dimension 0.
Tensor groupNorm(const GroupNormArguments &arguments);

/// All tensors but the input have one element for each channel.
struct BatchNormArguments {
  Tensor input;
  Tensor weight = {};
  Tensor bias = {};
  /// The running ones for inference. For training, the `moments` over all other dimensions.
  Moments statistics;
  int64_t channelDim;
  double epsilon;
};

/// `(x - mean) * (weight / sqrt(variance + epsilon)) + bias`.
Tensor batchNorm(const BatchNormArguments &arguments);

} // namespace tenon::ttir
