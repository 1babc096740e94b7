#include "compiler/ttir/build/Pooling.h"

using namespace mlir;

namespace tenon::ttir {
namespace {

void checkWindow(Tensor input, const SlidingWindow &window) {
  int64_t rank = window.rank();
  input.expectRank(rank + 2);
  auto check = [](StringRef name, Ints values, int64_t count, int64_t least) {
    need(std::ssize(values) == count &&
             llvm::all_of(values, [&](int64_t value) { return value >= least; }),
         count, " values of at least ", least, " for the ", name, ", not ", values);
  };
  check("kernel", window.kernel, rank, 1);
  check("stride", window.stride, rank, 1);
  check("dilation", window.dilation, rank, 1);
  check("padding", window.padding, 2 * rank, 0);
}

/// With `ceilMode` as padding.
SlidingWindow wholeWindow(const PoolArguments &arguments) {
  const auto &[input, window, ceilMode] = arguments;
  checkWindow(input, window);
  return ceilMode ? window.withCeilMode(input.shape()) : window;
}

/// [N, positions..., C, 1, kernel..., 1]
Tensor slide(Tensor input, const SlidingWindow &window, Value filler) {
  Builder &b = input.builder();
  Tensor padded = b.pad(input, join({0, window.before(), 0}), join({0, window.after(), 0}), filler);
  return b.windows(padded, join({1, window.kernel, 1}), join({1, window.stride, 1}),
                   join({1, window.dilation, 1}));
}

/// Where `patches` has the kernel.
Dims kernelDims(const SlidingWindow &window) {
  return llvm::to_vector(llvm::seq(1 + window.rank(), 1 + 2 * window.rank()));
}

} // namespace

Tensor patches(Tensor input, const SlidingWindow &window, Value filler) {
  Builder &b = input.builder();
  Tensor windows = slide(input, window, filler);
  int64_t channelDim = input.axis(-1);
  Tensor channelsLast = windows.permute(join({otherDims(windows.rank(), channelDim), channelDim}));
  return b.reshape(channelsLast,
                   join({windows.shape().take_front(channelDim), window.kernel, input.size(-1)}));
}

Tensor maxPool(const PoolArguments &arguments) {
  SlidingWindow window = wholeWindow(arguments);
  Tensor x = arguments.input;
  // TT-NN has a pooling in two dimensions, so that stays whole until a target decomposes it.
  return window.rank() == 2 ? x.builder().maxPool2d(x, window) : maxOfPatches(x, window);
}

Tensor maxOfPatches(Tensor input, const SlidingWindow &window) {
  Tensor lowest = scalarLike(input, identityBits(Kind::Maximum, input.element()));
  return input.builder().reduce(Kind::Maximum, patches(input, window, lowest), kernelDims(window));
}

Tensor placeOfLargest(Tensor values, Tensor largest, Tensor places, Ints dims) {
  // The least rank wins, and those of NaNs fall from -1.
  Tensor last = scalarLike(places, identityBits(Kind::Minimum, places.element()));
  Tensor ranks = where(isNaN(values), ~places, where(equal(values, largest), places, last));
  Tensor best = where(places < 0, last, ranks).min(dims);
  return where(best < 0, ~best, best);
}

ValuesAndIndices maxPoolWithIndices(const PoolArguments &arguments) {
  SlidingWindow window = wholeWindow(arguments);
  Tensor x = arguments.input, largest = maxPool(arguments);
  Tensor places = x.indicesAlong(1);
  for (int64_t dim = 2; dim <= window.rank(); ++dim)
    places = places * sizeLike(places, x.size(dim)) + x.indicesAlong(dim);

  Tensor candidates = patches(places, window, scalarLike(places, -1));
  Tensor wanted = largest.unflatten(-1, join({Shape(window.rank(), 1), x.size(-1)}));
  Tensor chosen = placeOfLargest(patches(x, window), wanted, candidates, kernelDims(window));
  return {.values = largest, .indices = chosen.reshape(largest.shape())};
}

Tensor averagePool(const PoolArguments &arguments, CountPadding countPadding) {
  PoolArguments wide = arguments;
  wide.input = arguments.input.atLeastF32();
  Tensor sums = sumPool(wide);
  return sums / poolCounts(arguments, countPadding).to(sums.element());
}

Tensor sumPool(const PoolArguments &arguments) {
  Tensor x = arguments.input, windows = slide(x, wholeWindow(arguments), {});
  return x.builder().reduce(Kind::Add, windows,
                            llvm::to_vector(llvm::seq(x.rank(), windows.rank())));
}

Tensor poolCounts(const PoolArguments &arguments, CountPadding countPadding) {
  const SlidingWindow &window = arguments.window;
  Tensor x = arguments.input;
  Builder &b = x.builder();
  Shape result = wholeWindow(arguments).resultShape(x.shape(), 1);
  Type i64 = b.builder.getI64Type();

  // A window is a box, so its count is the product of its counts along each dimension.
  Tensor counts = b.scalar(i64, 1);
  for (int64_t axis : llvm::seq(window.rank())) {
    // The elements that count, as indices into the padded input.
    Size begin = window.before()[axis], end = begin + x.size(1 + axis);
    if (countPadding == CountPadding::Yes) {
      begin = 0;
      end += window.after()[axis];
    }
    Size positions = result[1 + axis];
    int64_t kernel = window.kernel[axis];
    int64_t stride = window.stride[axis], dilation = window.dilation[axis];
    Size lastRead = (positions - 1) * stride + (kernel - 1) * dilation;
    if (begin == 0 && surely(lastRead < end)) {
      counts = counts * kernel;
      continue;
    }
    // Of `start + k * dilation` for k = 0, 1..., `ceil((limit - start) / dilation)` are below a
    // limit, but never fewer than none or more than the kernel has.
    Shape shape(x.rank(), 1);
    shape[1 + axis] = positions;
    Tensor start = b.iota(shape, 1 + axis, i64) * stride;
    auto countBelow = [&](Size limit) {
      return clip((b.size(limit + dilation - 1, i64) - start) / dilation, 0, kernel);
    };
    counts = counts * (countBelow(end) - countBelow(begin));
  }
  return counts;
}

} // namespace tenon::ttir
