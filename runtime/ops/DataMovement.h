// Padding, and the sliding windows that convolution and pooling read from a padded image.
#pragma once

#include "runtime/ops/Ops.h"

namespace tenon::runtime {

/// `padding` holds a low and a high count for each dimension.
TensorType padded(TensorType type, const Dims &padding);
Routine preparePad(const TensorType &input, const Dims &padding, fb::Scalar value);

/// Windows over the height and width of an NHWC image.
struct ImageWindows {
  /// Pads further than `padding` (top, left, bottom, right) if the output's windows reach further.
  ImageWindows(const TensorType &image, const TensorType &output, const Dims &kernel,
               const Dims &stride, const Dims &dilation, const Dims &padding, fb::Scalar value);

  /// Returns the padded image.
  Buffer pad(void *image) const;

  // Strides in the padded image, for the height and then the width.
  std::array<int64_t, 2> positionStrides, tapStrides;
  int64_t batchStride;
  size_t paddedBytes = 0; // None without padding.

private:
  Routine padRoutine;
};

} // namespace tenon::runtime
