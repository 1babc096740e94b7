// The sliding window of a conv2d or max_pool2d, with every attribute spelled out.
#pragma once

#include "compiler/ttir/ir/Ops.h"

namespace tenon::ttir {

struct Window2d {
  explicit Window2d(Conv2dOp op);
  /// `ceil_mode` becomes more padding at the bottom and right.
  explicit Window2d(MaxPool2dOp op);

  Shape resultShape(llvm::ArrayRef<int64_t> input, int64_t channels) const;
  /// The windows of an NHWC `input` that is padded with `filler`, as [N, OH, OW, KH, KW, C].
  mlir::Value patches(Builder &b, mlir::Value input, mlir::Value filler) const;

  Shape kernel, stride, dilation; // Height, width.
  Shape padding;                  // Top, left, bottom, right.
};

} // namespace tenon::ttir
