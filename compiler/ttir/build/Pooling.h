// Pooling, over any number of spatial dimensions. Inputs have channels last: [N, spatial..., C].
// For another layout, permute before and after; views cost nothing.
#pragma once

#include "compiler/ttir/build/Order.h"

namespace tenon::ttir {

/// Every window of the input, as [N, positions..., kernel..., C]. A convolution is a product with
/// these. The padding holds `filler`, which has rank 0, or else zeros.
Tensor patches(Tensor input, const SlidingWindow &window, mlir::Value filler = {});

struct PoolArguments {
  Tensor input;
  SlidingWindow window;
  /// Also takes a last window that reaches past the padding: see `SlidingWindow::withCeilMode`.
  bool ceilMode = false;
};

/// Padding never wins, and NaN always does.
Tensor maxPool(const PoolArguments &arguments);

/// The same in primitives, even in two dimensions, where `maxPool` builds a `max_pool2d`.
Tensor maxOfPatches(Tensor input, const SlidingWindow &window);

/// Of the `values` along `dims`, whose maximum is `largest`, the one that PyTorch's poolings
/// choose: the last NaN, or else the first maximum. `places` rise along `dims`, and are -1 for
/// padding.
Tensor placeOfLargest(Tensor values, Tensor largest, Tensor places, Ints dims);

/// Also gives each window's `placeOfLargest`, as an i32 that counts through the spatial
/// dimensions in row-major order.
ValuesAndIndices maxPoolWithIndices(const PoolArguments &arguments);

/// Whether an average divides by the padding in its window too. What `ceilMode` adds never counts.
enum class CountPadding : bool { No, Yes };

/// Computes in f32 or wider, and gives that type.
Tensor averagePool(const PoolArguments &arguments, CountPadding countPadding);

// The two sides of that quotient, for a front end that divides in its own way.

/// In the input's type.
Tensor sumPool(const PoolArguments &arguments);
/// How many elements each window counts, as i64, in a shape that broadcasts against the sums.
Tensor poolCounts(const PoolArguments &arguments, CountPadding countPadding);

} // namespace tenon::ttir
