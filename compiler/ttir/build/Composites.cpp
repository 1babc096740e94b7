#include "compiler/ttir/build/Term.h"
#include "compiler/ttir/ir/Shapes.h"
#include "compiler/ttir/ir/Window2d.h"

using namespace mlir;

namespace tenon::ttir {

Window2d::Window2d(Conv2dOp op)
    : kernel(shapeOf(op.getWeight()).take_back(2)), stride(repeatInts(op.getStride(), 2)),
      dilation(repeatInts(op.getDilation(), 2)), padding(repeatInts(op.getPadding(), 4)) {}

Window2d::Window2d(MaxPool2dOp op)
    : kernel(repeatInts(op.getKernel(), 2)), stride(repeatInts(op.getStride(), 2)),
      dilation(repeatInts(op.getDilation(), 2)), padding(repeatInts(op.getPadding(), 4)) {
  if (!op.getCeilMode())
    return;
  for (int axis : {0, 1}) {
    int64_t end = padding[axis] + shapeOf(op.getInput())[1 + axis];
    int64_t slack = end + padding[2 + axis] - (kernel[axis] - 1) * dilation[axis] - 1;
    int64_t lastStart = llvm::divideCeilSigned(slack, stride[axis]) * stride[axis];
    // As in PyTorch, the extra window must start before the input ends.
    if (lastStart < end)
      padding[2 + axis] += lastStart - slack;
  }
}

Shape Window2d::resultShape(Ints input, int64_t channels) const {
  auto count = [&](int axis) {
    return windowCount(padding[axis] + input[1 + axis] + padding[2 + axis], kernel[axis],
                       stride[axis], dilation[axis]);
  };
  return {input[0], count(0), count(1), channels};
}

Value Window2d::patches(Builder &b, Value input, Value filler) const {
  Shape shape = resultShape(shapeOf(input), shapeOf(input)[3]);
  shape.insert(shape.begin() + 3, kernel.begin(), kernel.end());
  input = b.pad(input, {0, padding[0], padding[1], 0}, {0, padding[2], padding[3], 0}, filler);
  auto nhwc = [](Ints hw) { return Shape{1, hw[0], hw[1], 1}; };
  Value windows = b.windows(input, nhwc(kernel), nhwc(stride), nhwc(dilation));
  return b.reshape(b.permute(windows, {0, 1, 2, 4, 5, 6, 7, 3}), shape);
}

/// With one input channel to a group there is no product of matrices: channels go in the lanes.
static Value depthwise(Builder &b, Value patches, Value weight) {
  Type element = elementOf(weight);
  Type wide = info(element).isFloat() && info(element).bits < 32 ? b.builder.getF32Type() : element;
  Ints shape = shapeOf(patches);
  int64_t channels = shapeOf(weight)[0], multiplier = channels / shape[5];
  if (multiplier > 1 && shape[5] > 1) {
    patches = b.broadcast(b.reshape(patches, join({shape, 1})), join({shape, multiplier}));
    patches = b.reshape(patches, join({shape.drop_back(), channels}));
  }
  weight = b.reshape(b.permute(weight, {2, 3, 1, 0}), {shape[3], shape[4], channels});
  Value products =
      b.elementwise(EltwiseOpType::Multiply, {b.cast(patches, wide), b.cast(weight, wide)});
  return b.cast(b.reduce(EltwiseOpType::Add, products, {3, 4}), element);
}

/// [G, N*OH*OW, KH*KW*Cin] times [G, KH*KW*Cin, Cout], with the channels of each group.
static Value groupedProduct(Builder &b, Value patches, Value weight, int64_t groups) {
  Ints shape = shapeOf(patches);
  int64_t pixels = shape[0] * shape[1] * shape[2], taps = shape[3] * shape[4];
  int64_t outputs = shapeOf(weight)[0] / groups, inputs = shapeOf(weight)[1];
  Value lhs = patches;
  if (groups > 1)
    lhs =
        b.permute(b.reshape(lhs, join({shape.drop_back(), groups, inputs})), {5, 0, 1, 2, 3, 4, 6});
  Value rhs = b.permute(b.reshape(weight, {groups, outputs, inputs, taps}), {0, 3, 2, 1});
  Value product =
      b.batchMatmul(b.reshape(lhs, {groups, pixels, taps * inputs}),
                    b.reshape(rhs, {groups, taps * inputs, outputs}), elementOf(weight));
  if (groups > 1)
    product = b.permute(product, {1, 0, 2});
  return b.reshape(product, join({shape.take_front(3), groups * outputs}));
}

Value Conv2dOp::decompose(Builder &b) {
  Value patches = Window2d(*this).patches(b, getInput(), {});
  Value result = shapeOf(getWeight())[1] == 1
                     ? depthwise(b, patches, getWeight())
                     : groupedProduct(b, patches, getWeight(), getGroups());
  return getBias() ? b.elementwise(EltwiseOpType::Add, {result, getBias()}) : result;
}

Value MaxPool2dOp::decompose(Builder &b) {
  Type element = elementOf(getInput());
  Value lowest = b.scalar(element, identityBits(EltwiseOpType::Maximum, element));
  return b.reduce(EltwiseOpType::Maximum, Window2d(*this).patches(b, getInput(), lowest), {3, 4});
}

Value ConvertOp::decompose(Builder &b) {
  Term x(b, getInput());
  Type from = elementOf(x), to = elementOf(getResult());
  if (!to.isInteger() || info(to).isBool())
    return x.to(to);
  if (from.isInteger())
    return getOverflow() == "saturate" ? x.saturate(to) : x.to(to);
  if (getRounding() == "nearest_even")
    return x.apply(Kind::Round).to(to);
  if (info(from).bits < 32)
    x = x.to(b.builder.getF32Type());
  return (x + x.like(0.5).unless(x < 0, -0.5)).to(to);
}

Value EmbeddingOp::decompose(Builder &b) {
  Value rows = b.gatherSlices(getWeight(), getInput(), {0}, {1, shapeOf(getWeight())[1]});
  return b.reshape(rows, shapeOf(getResult()));
}

} // namespace tenon::ttir
