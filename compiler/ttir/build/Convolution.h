// A convolution over any number of spatial dimensions.
#pragma once

#include "compiler/ttir/build/Builder.h"

namespace tenon::ttir {

struct ConvolutionArguments {
  /// [N, spatial..., C]
  Tensor input;
  /// [output channels, input channels of a group, spatial...], of the input's type.
  Tensor kernel;

  // These have one value for each spatial dimension.

  Dims strides, dilations;
  /// The zeros before and after the input. A negative count removes elements.
  Shape low, high;
  /// The zeros between its elements.
  Dims gaps;

  int64_t groups = 1;
};

/// Gives [N, positions..., output channels].
Tensor convolve(const ConvolutionArguments &arguments);
/// The same, but quicker where there are gaps.
Tensor convolveSpread(const ConvolutionArguments &arguments);
/// The gradient of that by its input. The kernel is [input channels, output channels of a group,
/// spatial...], and `low` and `high` are taken off the result.
Tensor convolveTransposed(ConvolutionArguments convolution, Ints outputPadding);

} // namespace tenon::ttir
