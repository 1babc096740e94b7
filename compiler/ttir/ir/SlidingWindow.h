// The window of a convolution or a pooling, over an input with channels last: [N, spatial..., C].
#pragma once

#include "compiler/ttir/ir/Ops.h"

namespace tenon::ttir {

struct SlidingWindow {
  /// One value for each spatial dimension.
  Dims kernel, stride, dilation;
  /// The counts before each spatial dimension, then those after: top, left, bottom, right.
  Dims padding;

  int64_t rank() const { return kernel.size(); }
  llvm::ArrayRef<int64_t> before() const { return llvm::ArrayRef(padding).take_front(rank()); }
  llvm::ArrayRef<int64_t> after() const { return llvm::ArrayRef(padding).take_back(rank()); }

  /// [N, the number of windows along each spatial dimension..., channels]
  Shape resultShape(const Shape &input, Size channels) const;
  /// With as much more padding at the ends as rounds the number of windows up. A kernel of 2 with a
  /// stride of 2 fits twice in 5 elements, and a third time once one element of padding follows.
  SlidingWindow withCeilMode(const Shape &input) const;
};

/// With the short spellings of attributes written out, and `ceil_mode` as padding.
SlidingWindow windowOf(Conv2dOp op);
SlidingWindow windowOf(MaxPool2dOp op);

} // namespace tenon::ttir
