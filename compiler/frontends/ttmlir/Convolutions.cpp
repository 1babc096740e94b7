// Every convolution becomes Tenon's conv2d, which has its channels last.
#include "compiler/frontends/ttmlir/Rule.h"

using namespace mlir;
using namespace tenon::ttir;

namespace tenon::ttmlir {
namespace {

/// An op's input and the shape of its result, with channels last.
class ChannelsLast {
public:
  /// `spatialDims` are the attributes that say where the op has those dimensions.
  ChannelsLast(const Source &op, ArrayRef<StringRef> spatialDims) : op(op) {
    order.push_back(op.integer("batch_dim", 0));
    for (StringRef name : spatialDims)
      order.push_back(op.integer(name, order.size()));
    order.push_back(op.integer("channel_dim", order.size()));
    input = op.operand(0).permute(order).expectRank(op.resultShape().size());
    resultShape = pick(op.resultShape(), order);
  }

  /// Adds the op's bias, and goes back to its layout.
  Tensor finish(Tensor sums) const {
    if (Tensor bias = op.optionalOperand(2))
      sums = sums + bias.along(sums, -1);
    return sums.permute(inverseOrder(order));
  }

  Tensor input;
  Shape resultShape;

private:
  const Source &op;
  Dims order;
};

/// The lists may have any spelling that conv2d takes. Its verifier checks all of this.
struct Convolution {
  Tensor input, weight;
  Shape resultShape;
  Dims stride = {1}, padding = {0}, dilation = {1};
};

/// For a result that is declared with a `?`.
Shape inferredShape(const Convolution &convolution) {
  auto expanded = [](Ints values, size_t count, int64_t least) {
    auto isInRange = [&](int64_t value) { return least <= value && value <= INT32_MAX; };
    need(!values.empty() && llvm::all_of(values, isInRange), "a valid window");
    return repeatInts(values, count);
  };
  Ints weight = convolution.weight.expectRank(4).staticShape();
  SlidingWindow window{.kernel = Dims(weight.take_back(2)),
                       .stride = expanded(convolution.stride, 2, 1),
                       .dilation = expanded(convolution.dilation, 2, 1),
                       .padding = expanded(convolution.padding, 4, 0)};
  return window.resultShape(convolution.input.expectRank(4).shape(), weight[0]);
}

Tensor convolve(const Source &op, const Convolution &convolution) {
  const auto &[input, weight, declared, stride, padding, dilation] = convolution;
  bool isDeclared = llvm::none_of(declared, std::mem_fn(&Size::isUnknown));
  Shape resultShape = isDeclared ? declared : inferredShape(convolution);
  OpBuilder &builder = op.b.builder;
  int64_t groups = op.integer("groups");
  need(llvm::isInt<32>(groups), "fewer `groups`");
  return op.createVerified("ttir.conv2d", {input, weight.to(input.element())},
                           tensorType(resultShape, input.element()),
                           {{"stride", builder.getDenseI64ArrayAttr(stride)},
                            {"padding", builder.getDenseI64ArrayAttr(padding)},
                            {"dilation", builder.getDenseI64ArrayAttr(dilation)},
                            {"groups", builder.getI32IntegerAttr(groups)}});
}

Results conv2d(const Source &op) {
  ChannelsLast layout(op, {"height_dim", "width_dim"});
  Tensor sums = convolve(op, {.input = layout.input,
                              .weight = op.operand(1),
                              .resultShape = layout.resultShape,
                              .stride = op.ints("stride"),
                              .padding = op.ints("padding"),
                              .dilation = op.ints("dilation")});
  return layout.finish(sums);
}

/// An image of one row.
Results conv1d(const Source &op) {
  ChannelsLast layout(op, {"length_dim"});
  Dims padding = windowSizes(op, "padding", 2, 0);
  Shape result = layout.resultShape;
  Tensor sums = convolve(op, {.input = layout.input.unsqueeze(1),
                              .weight = op.operand(1).expectRank(3).unsqueeze(2),
                              .resultShape = {result[0], 1, result[1], result[2]},
                              .stride = {1, op.integer("stride")},
                              .padding = {0, padding[0], 0, padding[1]},
                              .dilation = {1, op.integer("dilation")}});
  return layout.finish(sums.squeeze(1));
}

/// Adds `count` elements at both ends of `dim`: zeros, or copies of the first and the last.
Tensor padBothEnds(Tensor x, int64_t dim, int64_t count, bool replicates) {
  ttir::Builder &b = x.builder();
  if (replicates) {
    Tensor indices = b.iota(x.staticSize(dim) + 2 * count, 0, b.builder.getI64Type());
    return x.take(dim, indices - count);
  }
  Dims counts(x.rank(), 0);
  counts[dim] = count;
  return b.pad(x, counts, counts);
}

/// A sum of 2-D convolutions, one for each plane of the kernel, with the depth in their batch.
Results conv3d(const Source &op) {
  ChannelsLast layout(op, {"depth_dim", "height_dim", "width_dim"});
  Dims stride = windowSizes(op, "stride", 3, 1), padding = windowSizes(op, "padding", 3, 0);
  Tensor x = layout.input.atLeastF32(), weight = op.operand(1).expectRank(5);
  bool replicates = op.choice("padding_mode", {"zeros", "replicate"}) == "replicate";
  for (int64_t axis : {0, 1, 2})
    x = padBothEnds(x, 1 + axis, padding[axis], replicates);

  Shape result = layout.resultShape;
  result = join({x.size(0), result.drop_front().staticValues()});
  int64_t planes = weight.staticSize(2), depth = result[1].staticValue();
  Size batch = result[0] * depth;
  need(planes > 0 && depth == windowCount(x.staticSize(1), planes, stride[0], 1),
       "a result of another depth");
  Tensor sums = scalarLike(x, 0);
  for (int64_t plane : llvm::seq(planes)) {
    Tensor images = x.slice(1, plane, plane + depth * stride[0], stride[0]).slice(1, 0, depth);
    sums = sums + convolve(op, {.input = images.reshape(join({batch, x.shape().drop_front(2)})),
                                .weight = weight.slice(2, plane, plane + 1).squeeze(2),
                                .resultShape = join({batch, result.drop_front(2)}),
                                .stride = {stride[1], stride[2]}});
  }
  return layout.finish(sums.reshape(result));
}

/// A convolution of the input, spread out by the stride, with the kernel turned round.
Results convTranspose2d(const Source &op) {
  ChannelsLast layout(op, {"height_dim", "width_dim"});
  Dims stride = windowSizes(op, "stride", 2, 1), dilation = windowSizes(op, "dilation", 2, 1);
  Dims padding = windowSizes(op, "padding", 4, 0);
  Dims outputPadding = windowSizes(op, "output_padding", 2, 0);
  Tensor input = layout.input, weight = op.operand(1).expectRank(4);
  int64_t groups = op.integer("groups");
  need(groups > 0 && sizeOf(input) != 0, "groups, and an input with elements");

  Dims low(4, 0), high(4, 0), gaps(4, 0);
  for (int axis : {0, 1}) {
    int64_t dim = 1 + axis, reach = dilation[axis] * (weight.staticSize(2 + axis) - 1);
    low[dim] = reach - padding[axis];
    high[dim] = reach - padding[2 + axis] + outputPadding[axis];
    gaps[dim] = stride[axis] - 1;
    Size spread = (input.size(dim) - 1) * stride[axis] + 1;
    Size size = low[dim] + spread + high[dim] - reach;
    Size declared = layout.resultShape[dim];
    need(demand(size > 0) && (declared.isUnknown() || demandEqual(size, declared)),
         "a result of another height or width");
  }
  // The weight has its input channels first. Within each group they change places with the outputs.
  Tensor grouped = weight.unflatten(0, {groups, weight.staticSize(0) / groups}).transpose(1, 2);
  Tensor oihw =
      grouped.reshape(join({groups * grouped.staticSize(1), grouped.shape().drop_front(2)}));
  Tensor sums = convolve(op, {.input = op.b.padInterior(input, low, high, gaps),
                              .weight = op.b.reverse(oihw, {2, 3}),
                              .resultShape = layout.resultShape,
                              .dilation = dilation});
  return layout.finish(sums);
}

} // namespace

Rules convolutionRules() {
  return {
      {"conv1d", conv1d},
      {"conv2d", conv2d},
      {"conv3d", conv3d},
      {"conv_transpose2d", convTranspose2d},
  };
}

} // namespace tenon::ttmlir
