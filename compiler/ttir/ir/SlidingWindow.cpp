#include "compiler/ttir/ir/SlidingWindow.h"

#include "compiler/ttir/ir/Shapes.h"

namespace tenon::ttir {

Shape SlidingWindow::resultShape(const Shape &input, Size channels) const {
  Shape shape{input[0]};
  for (int64_t axis : llvm::seq(rank())) {
    Size padded = before()[axis] + input[1 + axis] + after()[axis];
    shape.push_back(windowCount(padded, kernel[axis], stride[axis], dilation[axis]));
  }
  shape.push_back(channels);
  return shape;
}

SlidingWindow SlidingWindow::withCeilMode(const Shape &input) const {
  SlidingWindow window = *this;
  for (int64_t axis : llvm::seq(rank())) {
    int64_t extent = (kernel[axis] - 1) * dilation[axis] + 1;
    if (!input[1 + axis].isStatic()) {
      // The most that any size needs, which gives no size a window too many.
      int64_t most = std::min(after()[axis] + stride[axis] - 1, extent - 1);
      window.padding[rank() + axis] = std::max(after()[axis], most);
      continue;
    }
    int64_t inputEnd = before()[axis] + input[1 + axis].staticValue();
    int64_t lastStartThatFits = inputEnd + after()[axis] - extent;
    int64_t lastStart = llvm::divideCeilSigned(lastStartThatFits, stride[axis]) * stride[axis];
    // As in PyTorch, the extra window must start before the input ends.
    if (lastStart < inputEnd)
      window.padding[rank() + axis] += lastStart - lastStartThatFits;
  }
  return window;
}

SlidingWindow windowOf(Conv2dOp op) {
  return {.kernel = shapeOf(op.getWeight()).take_back(2).staticValues(),
          .stride = repeatInts(op.getStride(), 2),
          .dilation = repeatInts(op.getDilation(), 2),
          .padding = repeatInts(op.getPadding(), 4)};
}

SlidingWindow windowOf(MaxPool2dOp op) {
  SlidingWindow window{.kernel = repeatInts(op.getKernel(), 2),
                       .stride = repeatInts(op.getStride(), 2),
                       .dilation = repeatInts(op.getDilation(), 2),
                       .padding = repeatInts(op.getPadding(), 4)};
  return op.getCeilMode() ? window.withCeilMode(shapeOf(op.getInput())) : window;
}

} // namespace tenon::ttir
