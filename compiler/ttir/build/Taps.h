// Many ops make each element, along one dimension, a weighted sum of a few of the input's. Those
// few are its taps. The same taps give the op and its gradient.
#pragma once

#include "compiler/ttir/build/Builder.h"

namespace tenon::ttir {

/// Each is [elements of the result, taps of each].
struct Taps {
  Tensor places;
  /// If absent, all are 1.
  Tensor weights = {};
  /// If present, the other taps are only there to fill the rows, and ignore even NaN.
  Tensor isUsed = {};
};

Tensor resample(Tensor input, int64_t dim, const Taps &taps);
/// The gradient of `resample`, for an input with `size` elements. It skips places outside those.
Tensor spread(Tensor gradient, int64_t dim, const Taps &taps, Size size);

/// Element `i` averages from `floor(i * input / output)` to `ceil((i + 1) * input / output)`. The
/// taps that it does not use repeat its last.
Taps adaptiveTaps(Builder &b, Size input, Size output);

/// The kernel of Keys (1981), whose slope at a distance of 1 is `slope`.
Tensor cubicKernel(Tensor offset, double slope);

} // namespace tenon::ttir
