// Convolutions, pooling and upsampling.
#include "compiler/frontends/ttmlir/Rule.h"
#include "compiler/ttir/ir/Window2d.h"

using namespace mlir;
using namespace tenon::ttir;

namespace tenon::ttmlir {
namespace {

using enum EltwiseOpType;

/// `count` values from an attribute that may give fewer, none of them absurdly large.
Shape expanded(S s, StringRef name, size_t count, int64_t least) {
  Shape values = s.ints(name);
  need(
      !values.empty() && count % values.size() == 0 &&
          llvm::all_of(values, [&](int64_t value) { return least <= value && value <= INT32_MAX; }),
      count, " values of at least ", least, " in `", name.str(), "`");
  return repeatInts(values, count);
}

/// The input and the shape of the result with channels last, and the way back.
struct Layout {
  Layout(S s, ArrayRef<StringRef> spatial) : order{s.integer("batch_dim", 0)}, input(s[0]) {
    for (StringRef name : spatial)
      order.push_back(s.integer(name, order.size()));
    order.push_back(s.integer("channel_dim", order.size()));
    input = input.permute(order).ofRank(s.shape().size());
    result = pick(s.shape(), order);
  }

  Array finish(S s, const Array &sums) const {
    Array x = s.optional(2) ? sums + s[2].along(sums, -1) : sums;
    Shape back(order.size());
    for (auto [place, dim] : llvm::enumerate(order))
      back[dim] = place;
    return x.permute(back);
  }

  Shape order, result;
  Array input;
};

Array convolve(S s, const Array &input, const Array &weight, Ints result, Ints stride, Ints padding,
               Ints dilation) {
  OpBuilder &b = s.b.builder;
  need(s.integer("groups") == int32_t(s.integer("groups")), "fewer `groups`");
  return s.create("ttir.conv2d", {input, weight.to(input.element())}, result,
                  {{"stride", b.getDenseI64ArrayAttr(stride)},
                   {"padding", b.getDenseI64ArrayAttr(padding)},
                   {"dilation", b.getDenseI64ArrayAttr(dilation)},
                   {"groups", b.getI32IntegerAttr(s.integer("groups"))}});
}

Results conv2d(S s) {
  Layout layout(s, {"height_dim", "width_dim"});
  return layout.finish(s, convolve(s, layout.input, s[1], layout.result, s.ints("stride"),
                                   s.ints("padding"), s.ints("dilation")));
}

Results conv1d(S s) {
  Layout layout(s, {"length_dim"});
  Shape padding = expanded(s, "padding", 2, 0);
  Array sums = convolve(
      s, layout.input.split(1, {1, layout.input.size(1)}), s[1].split(-1, {1, s[1].size(-1)}),
      {layout.result[0], 1, layout.result[1], layout.result[2]}, {1, s.integer("stride")},
      {0, padding[0], 0, padding[1]}, {1, s.integer("dilation")});
  return layout.finish(s, sums.split(1, {}));
}

/// A sum of 2-D convolutions, one for each plane of the kernel.
Results conv3d(S s) {
  Layout layout(s, {"depth_dim", "height_dim", "width_dim"});
  Shape stride = expanded(s, "stride", 3, 1), padding = expanded(s, "padding", 3, 0),
        result = layout.result;
  Array x = layout.input.wide(), weight = s[1].ofRank(5);
  bool replicates = s.choice("padding_mode", {"zeros", "replicate"}) == "replicate";
  for (int64_t dim : {1, 2, 3}) {
    Shape edge(5, 0);
    edge[dim] = padding[dim - 1];
    Array at(s.b, s.b.iota(x.size(dim) + 2 * edge[dim], 0, s.b.builder.getI64Type()));
    x = replicates ? x.take(dim, at - edge[dim]) : Array(s.b, s.b.pad(x, edge, edge));
  }
  need(weight.size(2) > 0 && result[1] == windowCount(x.size(1), weight.size(2), stride[0], 1),
       "a result of another depth");
  Array sums = x.like(0);
  for (int64_t plane : llvm::seq(weight.size(2))) {
    Array images =
        x.slice(1, plane, plane + result[1] * stride[0], stride[0]).slice(1, 0, result[1]);
    images = images.reshape(join({result[0] * result[1], x.shape().drop_front(2)}));
    sums = sums + convolve(s, images, weight.slice(2, plane, plane + 1).split(2, {}),
                           join({images.size(0), Ints(result).drop_front(2)}),
                           Ints(stride).drop_front(), {0, 0}, 1);
  }
  return layout.finish(s, sums.reshape(result));
}

/// A convolution of the input, spread out by the stride, with the kernel turned round.
Results convTranspose2d(S s) {
  Layout layout(s, {"height_dim", "width_dim"});
  Shape stride = expanded(s, "stride", 2, 1), padding = expanded(s, "padding", 4, 0);
  Shape dilation = expanded(s, "dilation", 2, 1), extra = expanded(s, "output_padding", 2, 0);
  Array weight = s[1].ofRank(4);
  int64_t groups = s.integer("groups");
  need(groups > 0 && sizeOf(layout.input) > 0, "groups, and an input with elements");
  Shape low(4, 0), high(4, 0), gaps(4, 0);
  for (int axis : {0, 1}) {
    int64_t reach = dilation[axis] * (weight.size(2 + axis) - 1);
    low[1 + axis] = reach - padding[axis];
    high[1 + axis] = reach - padding[2 + axis] + extra[axis];
    gaps[1 + axis] = stride[axis] - 1;
    need(layout.result[1 + axis] > 0 && layout.result[1 + axis] + reach ==
                                            low[1 + axis] +
                                                (layout.input.size(1 + axis) - 1) * stride[axis] +
                                                1 + high[1 + axis],
         "a result of another height or width");
  }
  weight = weight.split(0, {groups, weight.size(0) / groups}).swap(1, 2);
  weight = weight.reshape(join({groups * weight.size(1), weight.shape().drop_front(2)}));
  return layout.finish(s, convolve(s, {s.b, s.b.padInterior(layout.input, low, high, gaps)},
                                   {s.b, s.b.reverse(weight, {2, 3})}, layout.result, 1, {0, 0},
                                   dilation));
}

/// Has the windows of any pooling op checked and spelled out, as those of a `max_pool2d`.
Array maxPool(S s) {
  OpBuilder &b = s.b.builder;
  SmallVector<NamedAttribute> attributes{{"ceil_mode", b.getBoolAttr(s.integer("ceil_mode"))}};
  for (StringRef name : {"kernel", "stride", "dilation", "padding"})
    attributes.emplace_back(name, b.getDenseI64ArrayAttr(s.ints(name)));
  return s.create("ttir.max_pool2d", Value(s[0]), s.shape(), attributes);
}

Window2d windowOf(const Array &pooled) {
  return Window2d(Value(pooled).getDefiningOp<MaxPool2dOp>());
}

Results avgPool(S s) {
  Window2d window = windowOf(maxPool(s)), counting = window;
  auto sum = [&](const Window2d &over, const Array &x) {
    return Array(s.b, s.b.reduce(Add, over.patches(s.b, x, {}), {3, 4}));
  };
  Array x = s[0].wide();
  Shape counted{1, x.size(1), x.size(2), 1};
  // What `ceil_mode` adds never counts.
  if (s.integer("count_include_pad", 1))
    for (auto [edge, amount] : llvm::enumerate(expanded(s, "padding", 4, 0))) {
      counted[1 + edge % 2] += amount;
      counting.padding[edge] -= amount;
    }
  return sum(window, x) / sum(counting, x.like(1).broadcast(counted));
}

/// An index counts pixels within an image.
Results maxPoolWithIndices(S s) {
  Array largest = maxPool(s), x = s[0];
  Window2d window = windowOf(largest);
  auto patches = [&](const Array &of, double filler) {
    return Array(s.b, window.patches(s.b, of, of.like(filler)));
  };
  Array pixels = patches(x.positions(1) * x.size(2) + x.positions(2), INT32_MAX),
        values = patches(x, 0);
  Array isBest = values.apply(Eq, largest.split(3, {1, 1, x.size(3)})) | values.isNaN();
  return {largest,
          pixels.like(INT32_MAX).unless(isBest, pixels).reduce(Minimum, {3, 4}).reshape(s.shape())};
}

Results upsample(S s) {
  Shape factors = expanded(s, "scale_factor", 2, 1);
  Array x = s[0].ofRank(4);
  if (s.choice("mode", {"nearest", "bilinear"}) == "nearest")
    return repeated(repeated(x, 1, factors[0], true), 2, factors[1], true);
  x = x.wide();
  for (int64_t dim : {1, 2}) {
    Array centres(s.b, s.b.iota(x.size(dim) * factors[dim - 1], 0, x.element()));
    Array at = ((centres + 0.5) / factors[dim - 1] - 0.5).apply(Maximum, 0),
          below = at.apply(Floor);
    Array first = x.take(dim, below), share = (at - below).along(first, dim);
    x = first * (-share + 1) + x.take(dim, below + 1) * share;
  }
  return x;
}

} // namespace

Rules windowRules() {
  return {
      {"conv1d", conv1d},
      {"conv2d", conv2d},
      {"conv3d", conv3d},
      {"conv_transpose2d", convTranspose2d},
      {"avg_pool2d", avgPool},
      {"global_avg_pool2d", IS(s[0].ofRank(4).mean({1, 2}))},
      {"max_pool2d_with_indices", maxPoolWithIndices},
      {"upsample2d", upsample},
  };
}

} // namespace tenon::ttmlir
