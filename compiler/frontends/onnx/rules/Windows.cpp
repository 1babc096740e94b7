// Convolutions and poolings.
#include "compiler/frontends/onnx/rules/Windows.h"

#include "compiler/frontends/onnx/rules/Activations.h"
#include "compiler/frontends/onnx/rules/Integers.h"
#include "compiler/ttir/build/Pooling.h"

using namespace mlir;
using namespace tenon::ttir;

namespace tenon::onnx {
namespace {

StringRef paddingMode(const Node &node) {
  // Some exporters write an empty text.
  StringRef mode = node.choice("auto_pad", {"NOTSET", "", "VALID", "SAME_UPPER", "SAME_LOWER"});
  return mode.empty() ? "NOTSET" : mode;
}

/// The counts before each spatial dimension, and then those after.
Shape paddingOf(const Node &node, const Shape &image, const Shape &kernel, Ints strides,
                Ints dilations) {
  int64_t rank = std::ssize(strides);
  Shape padding = node.ints("pads", 2 * rank, 0);
  StringRef mode = paddingMode(node);
  if (mode == "NOTSET")
    return padding;
  for (int64_t axis : llvm::seq(rank)) {
    Size lastStart = (ceilDiv(image[axis], strides[axis]) - 1) * strides[axis];
    Size reach = lastStart + (kernel[axis] - 1) * dilations[axis] + 1;
    Size total = mode == "VALID" ? 0 : max(reach - image[axis], 0);
    padding[axis] = mode == "SAME_UPPER" ? total / 2 : total - total / 2;
    padding[rank + axis] = total - padding[axis];
  }
  return padding;
}

/// Inputs are seldom smaller than a window, and knowing that keeps the formulas of sizes short.
void assumeRoomForWindows(Converter &b, const Shape &image, const Shape &kernel, Ints dilations,
                          const Shape &padding) {
  // Each stride shrinks the guess at an input, which must leave the last layers something to do.
  constexpr int64_t usualLength = 128, usualSide = 7;
  for (auto [axis, size] : llvm::enumerate(image)) {
    b.symbols.expectAtLeast(size, image.size() == 1 ? usualLength : usualSide);
    if (size.isStatic() || isComputed(size))
      continue;
    b.assume(size >= 1);
    b.assume(padding[axis] + size + padding[image.size() + axis] >
             (kernel[axis] - 1) * dilations[axis]);
  }
}

ConvolutionArguments readConvolution(const Node &node, Tensor input, Tensor kernel) {
  int64_t rank = input.expectRank(kernel.rank()).rank() - 2;
  need(rank > 0, "spatial dimensions");
  Shape taps = kernel.shape().drop_front(2);
  Dims declared = node.ints("kernel_shape");
  need(declared.empty() || demandEqual(Shape(declared), taps), "a kernel of the shape ", declared,
       ", not ", taps);
  Dims strides = node.ints("strides", rank, 1), dilations = node.ints("dilations", rank, 1);
  Shape padding = paddingOf(node, input.shape().drop_front(2), taps, strides, dilations);
  return {.input = channelsLast(input),
          .kernel = kernel,
          .strides = strides,
          .dilations = dilations,
          .low = padding.take_front(rank),
          .high = padding.take_back(rank),
          .gaps = Dims(rank, 0),
          .groups = node.positive("group", 1)};
}

Tensor withBias(const Node &node, Tensor sums, size_t input) {
  Tensor bias = node.optionalInput(input);
  if (bias)
    sums = sums + widen(bias).reshape(sums.size(-1));
  return channelsFirst(sums).to(node.input(0).element());
}

Results convolution(const Node &node) {
  Tensor x = node.input(0), kernel = node.input(1);
  need(x.element() == kernel.element(), "an input and a kernel of one type");
  std::optional<Quantized> pixels = bytesBehind(node.b, x),
                           weights = bytesBehind(node.b, kernel, 0);
  if (!pixels || !weights || !cannotOverflow(kernel.shape().drop_front().product()))
    return withBias(node, convolve(convolutionOf(node, widen(x), widen(kernel))), 2);
  Tensor scale = pixels->scale.atLeastF32().reshape({}) * weights->scale.atLeastF32().flatten();
  return withBias(node, integerConvolution(node, *pixels, *weights).to(scale.element()) * scale, 2);
}

/// It may add another image before its activation.
Results fusedConvolution(const Node &node) {
  Tensor sums = widen(convolution(node).front());
  if (node.optionalInput(3))
    sums = sums + widen(node.input(3));
  return applyActivation(node, sums, node.reals("activation_params")).to(node.input(0).element());
}

Results transposedConvolution(const Node &node) {
  Tensor x = node.input(0), kernel = node.input(1);
  need(x.element() == kernel.element(), "an input and a kernel of one type");
  ConvolutionArguments arguments = readConvolution(node, widen(x), widen(kernel));
  int64_t rank = x.rank() - 2;
  Dims extra = node.ints("output_padding", rank, 0);
  Shape wanted = node.ints("output_shape");
  StringRef mode = paddingMode(node);
  if (wanted.empty() && mode.starts_with("SAME"))
    for (int64_t axis : llvm::seq(rank))
      wanted.push_back(x.size(2 + axis) * arguments.strides[axis]);
  for (Size size : x.shape().drop_front(2))
    if (!isComputed(size))
      node.b.assume(size >= 1);
  need(wanted.empty() || std::ssize(wanted) >= rank, "a size for each spatial dimension");
  for (auto [axis, size] : llvm::enumerate(wanted.take_back(wanted.empty() ? 0 : rank))) {
    Size whole = (x.size(2 + axis) - 1) * arguments.strides[axis] + extra[axis] +
                 (kernel.size(2 + axis) - 1) * arguments.dilations[axis] + 1;
    // A result that is larger than the whole grows at its end.
    Size excess = max(whole - size, 0);
    arguments.low[axis] = mode == "SAME_UPPER" ? excess / 2 : excess - excess / 2;
    arguments.high[axis] = whole - size - arguments.low[axis];
  }
  return withBias(node, convolveTransposed(arguments, extra), 2);
}

/// A depthwise convolution that goes on from where an earlier call has stopped.
Results causalConvolution(const Node &node) {
  Converter &b = node.b;
  Tensor x = node.input(0).expectRank(3), kernel = node.input(1).expectRank(3);
  int64_t dilation = node.positive("dilation", 1);
  Size kept = (kernel.size(2) - 1) * dilation;
  Tensor past = node.optionalInput(3) ? node.input(3).expectRank(3)
                                      : b.zeros({x.size(0), x.size(1), kept}, x.element());
  need(demandEqual(past.size(2), kept), "a state of ", kept, " samples");
  Tensor samples = concatenate({past, x}, 2);
  Tensor sums = convolve({.input = channelsLast(floatsOf(samples)),
                          .kernel = floatsOf(kernel),
                          .strides = {1},
                          .dilations = {dilation},
                          .low = {0},
                          .high = {0},
                          .gaps = {0},
                          .groups = x.staticSize(1)});
  if (node.optionalInput(2))
    sums = sums + floatsOf(node.input(2));
  if (node.choice("activation", {"none", "silu", "swish"}) != "none")
    sums = sums * sigmoid(sums);
  return {channelsFirst(sums).to(x.element()), b.sliceDim(samples, 2, x.size(2), samples.size(2))};
}

SlidingWindow windowOver(const Node &node, const Shape &image, Ints kernel) {
  int64_t rank = std::ssize(image);
  need(rank > 0 && std::ssize(kernel) == rank, "a window for each spatial dimension");
  SlidingWindow window{.kernel = Dims(kernel),
                       .stride = node.ints("strides", rank, 1),
                       .dilation = node.ints("dilations", rank, 1),
                       .padding = {}};
  window.padding = paddingOf(node, image, kernel, window.stride, window.dilation).staticValues();
  return window;
}

PoolArguments poolOf(const Node &node, Tensor x) {
  need(x.rank() > 2 && node.has("kernel_shape"), "spatial dimensions and a `kernel_shape`");
  Dims kernel = node.ints("kernel_shape", x.rank() - 2, 1);
  return {.input = channelsLast(x),
          .window = windowOver(node, x.shape().drop_front(2), kernel),
          .ceilMode = node.flag("ceil_mode") && paddingMode(node) == "NOTSET"};
}

/// As `poolOf`. A window's padding is fixed, so any that follows from open sizes is added to the
/// input.
PoolArguments paddedPoolOf(const Node &node, Tensor x, Tensor filler = {}) {
  Shape image = x.shape().drop_front(std::min<int64_t>(2, x.rank()));
  if (image.isStatic() || !paddingMode(node).starts_with("SAME"))
    return poolOf(node, x);
  int64_t rank = std::ssize(image);
  PoolArguments pool = poolOf(node, scalarLike(x, 0).broadcastTo(Shape(x.rank(), 1)));
  Shape padding =
      paddingOf(node, image, pool.window.kernel, pool.window.stride, pool.window.dilation);
  pool.window.padding.assign(2 * rank, 0);
  pool.input = node.b.pad(channelsLast(x), join({0, padding.take_front(rank), 0}),
                          join({0, padding.take_back(rank), 0}), filler);
  return pool;
}

Results maxPooling(const Node &node) {
  Converter &b = node.b;
  Tensor x = node.input(0);
  bool isColumnMajor = node.flag("storage_order");
  Tensor least = scalarLike(x, identityBits(Kind::Maximum, x.element()));
  if (!node.isUsed(1))
    return channelsFirst(maxPool(paddedPoolOf(node, x, least)));
  auto [largest, places] = maxPoolWithIndices(poolOf(node, x));
  places = channelsFirst(places).toIndex();
  Shape image = x.shape().drop_front(2);
  if (isColumnMajor) {
    Tensor mirrored = b.number(0);
    for (Size size : llvm::reverse(image)) {
      mirrored = mirrored * b.number(size) + fmod(places, b.number(size));
      places = places / b.number(size);
    }
    places = mirrored;
  }
  Tensor plane = x.indicesAlong(0).toIndex() * b.number(x.size(1)) + x.indicesAlong(1).toIndex();
  return {channelsFirst(largest), plane * b.number(image.product()) + places};
}

Results averagePooling(const Node &node) { return averageOverWindows(node, node.input(0)); }

/// `sum(|x| ^ p) ^ (1 / p)`
Tensor norm(const Node &node, function_ref<Tensor(Tensor)> sum) {
  Tensor x = abs(floatsOf(node.input(0)));
  auto order = static_cast<double>(node.positive("p", 2));
  Tensor result = order == 2 ? sqrt(sum(x * x)) : pow(sum(pow(x, order)), 1 / order);
  return result.to(node.input(0).element());
}

Results normPooling(const Node &node) {
  return norm(node, [&](Tensor x) { return channelsFirst(sumPool(paddedPoolOf(node, x))); });
}
Results globalNorm(const Node &node) {
  return norm(node, [](Tensor x) { return x.sum(dimsFrom(x, 2)); });
}
Results globalAverage(const Node &node) {
  Tensor x = node.input(0);
  return floatsOf(x).mean(dimsFrom(x, 2)).to(x.element());
}
Results globalMaximum(const Node &node) { return node.input(0).max(dimsFrom(node.input(0), 2)); }

Results maxUnpooling(const Node &node) {
  Converter &b = node.b;
  Tensor x = node.input(0), places = node.input(1).toIndex();
  need(demandEqual(x.shape(), places.shape()), "an index for each element");
  SlidingWindow window = poolOf(node, x).window;
  Shape shape = x.shape();
  for (int64_t axis : llvm::seq(window.rank()))
    shape[2 + axis] = (shape[2 + axis] - 1) * window.stride[axis] + window.kernel[axis] -
                      window.before()[axis] - window.after()[axis];
  if (node.optionalInput(2))
    shape = b.sizesIn(node.input(2));
  Tensor zeros = scalarLike(x, 0).broadcastTo(shape).flatten();
  places = checkedIndices(b, places.flatten(), sizeOf(zeros));
  return zeros.scatter(places, int64_t{0}, x.flatten().unsqueeze(1)).reshape(shape);
}

/// Adds each element to the pixel that a window would have taken it from.
Results columnsToImage(const Node &node) {
  Converter &b = node.b;
  Tensor columns = node.input(0).expectRank(3);
  Shape image = b.sizesIn(node.input(1));
  Dims block = b.intsIn(node.input(2));
  need(llvm::all_of(block, [](int64_t size) { return size > 0 && size <= INT32_MAX; }) &&
           llvm::all_of(image, [](Size size) { return demand(size > 0); }),
       "an image and blocks that are not empty");
  Tensor pixels = b.upTo(sizeOf(b.number(0).broadcastTo(image))).reshape(join({1, image, 1}));
  Size taps = Shape(block).product(), channels = columns.size(1) / taps;
  Tensor places = patches(pixels, windowOver(node, image, block), b.number(-1))
                      .reshape({columns.size(2), taps});
  // [windows, taps, 1, N, C]
  Tensor updates = widen(columns).unflatten(1, {channels, taps}).permute({3, 2, 0, 1}).unsqueeze(2);
  Tensor zeros = b.zeros({image.product(), columns.size(0), channels}, updates.element());
  Tensor sums = zeros.scatter(places, int64_t{0}, updates, Kind::Add);
  return sums.moveDim(0, 2).unflatten(2, image).to(columns.element());
}

} // namespace

ConvolutionArguments convolutionOf(const Node &node, Tensor input, Tensor kernel) {
  ConvolutionArguments arguments = readConvolution(node, input, kernel);
  assumeRoomForWindows(node.b, input.shape().drop_front(2), kernel.shape().drop_front(2),
                       arguments.dilations, join({arguments.low, arguments.high}));
  return arguments;
}

Tensor averageOverWindows(const Node &node, Tensor x) {
  bool countsPadding = node.flag("count_include_pad");
  PoolArguments pool = paddedPoolOf(node, x);
  Tensor averages = averagePool(pool, countsPadding ? CountPadding::Yes : CountPadding::No);
  // Padding that has become a part of the input has been counted.
  if (!countsPadding && pool.input.shape() != channelsLast(x).shape()) {
    Tensor ones = scalarLike(x, 1).broadcastTo(join({1, 1, x.shape().drop_front(2)}));
    averages = averages / averagePool(paddedPoolOf(node, ones), CountPadding::Yes);
  }
  return channelsFirst(averages).to(x.element());
}

SlidingWindow windowOf(const ConvolutionArguments &convolution) {
  return {.kernel = convolution.kernel.shape().drop_front(2).staticValues(),
          .stride = convolution.strides,
          .dilation = convolution.dilations,
          .padding = Shape(join({convolution.low, convolution.high})).staticValues()};
}

Rules convolutionRules() {
  return {
      {"Conv", convolution},
      {"ms.FusedConv", fusedConvolution},
      {"ConvTranspose", transposedConvolution},
      {"CausalConvWithState", causalConvolution},
      {"MaxPool", maxPooling},
      {"AveragePool", averagePooling},
      {"LpPool", normPooling},
      {"GlobalMaxPool", globalMaximum},
      {"GlobalAveragePool", globalAverage},
      {"GlobalLpPool", globalNorm},
      {"MaxUnpool", maxUnpooling},
      {"Col2Im", columnsToImage},
  };
}

} // namespace tenon::onnx
