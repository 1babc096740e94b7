// Resizing. Frameworks differ mostly in where they take a result's elements to lie in the input, so
// finding those coordinates and sampling at them are separate steps.
#pragma once

#include "compiler/ttir/build/Builder.h"

namespace tenon::ttir {

/// Gives `dim` that size. Element `i` is the input's `floor(i * old size / size)`.
Tensor resizeNearest(Tensor input, int64_t dim, int64_t size);

/// Gives `dim` that size, with the outer edges of the first and last elements staying where they
/// are: PyTorch's `align_corners=False`, and ONNX's `half_pixel`. Doubling two elements samples
/// them at 0, 0.25, 0.75 and 1. For a bilinear resize, do each dimension in turn.
Tensor resizeLinear(Tensor input, int64_t dim, int64_t size);

/// Samples `dim` at `coordinates`, a vector of floats: 1.25 gives `0.75 * x[1] + 0.25 * x[2]`.
/// Beyond either end the last element repeats. It computes in f32 or wider, and gives that type.
Tensor interpolateLinear(Tensor input, int64_t dim, Tensor coordinates);

/// The pixels of an NHWC image where `rows` and `columns` cross. Both are vectors of one integer
/// type, and are clamped to the image.
Tensor takePixels(Tensor image, Tensor rows, Tensor columns);

} // namespace tenon::ttir
