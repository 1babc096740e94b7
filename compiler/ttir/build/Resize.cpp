#include "compiler/ttir/build/Resize.h"

namespace tenon::ttir {
namespace {

/// 0, 1, 2... for each element of a resized dimension.
Tensor resultIndices(Tensor input, int64_t size, mlir::Type element) {
  need(size >= 0, "a size of at least 0, not ", size);
  return input.builder().iota(size, 0, element);
}

} // namespace

Tensor resizeNearest(Tensor input, int64_t dim, int64_t size) {
  int64_t oldSize = input.staticSize(dim);
  if (size == oldSize)
    return input;
  // A whole factor needs only views, which fuse into the ops around them.
  if (oldSize > 0 && size % oldSize == 0)
    return input.repeatInterleave(dim, size / oldSize);
  Tensor indices = resultIndices(input, size, input.builder().builder.getI64Type());
  return input.take(dim, indices * oldSize / size);
}

Tensor resizeLinear(Tensor input, int64_t dim, int64_t size) {
  Tensor x = input.atLeastF32();
  Tensor centers = resultIndices(x, size, x.element()) + 0.5;
  double factor = double(size) / x.staticSize(dim);
  return interpolateLinear(x, dim, centers / factor - 0.5);
}

Tensor interpolateLinear(Tensor input, int64_t dim, Tensor coordinates) {
  Tensor x = input.atLeastF32();
  // `take` clamps at the far end.
  Tensor clamped = maximum(coordinates.expectRank(1), 0);
  Tensor below = floor(clamped);
  Tensor first = x.take(dim, below), second = x.take(dim, below + 1);
  Tensor fraction = (clamped - below).to(x.element()).along(first, dim);
  return first * (1 - fraction) + second * fraction;
}

Tensor takePixels(Tensor image, Tensor rows, Tensor columns) {
  Builder &b = image.builder();
  Size channels = image.expectRank(4).size(3);
  Shape pixels{image.size(0), rows.expectRank(1).size(0), columns.expectRank(1).size(0)};
  Builder::Values starts{b.iota(pixels, 0, rows.element()), rows.unsqueeze(1).broadcastTo(pixels),
                         columns.broadcastTo(pixels)};
  Tensor slices = b.gatherSlices(image, starts, {0, 1, 2}, {1, 1, 1, channels});
  return slices.reshape(join({pixels, channels}));
}

} // namespace tenon::ttir
