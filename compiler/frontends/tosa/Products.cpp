// Convolutions and matmul. An integer input keeps its narrow type, so that a target can use its
// dot-product instructions: the sum of (x - z) * w is that of x * w, less z times that of w.
#include "compiler/frontends/tosa/Converter.h"
#include "compiler/ttir/build/Pooling.h"

using namespace mlir;

namespace tenon::tosa {
namespace {

using ttir::SlidingWindow;

/// The two sides of a product, ready to multiply.
struct Factors {
  Factors(Converter &b, Value lhs, Value lhsZero, Value rhs, Value rhsZero, Value result)
      : b(b), accumulator(accumulatorFor(b.stored(result))), input(b[lhs]), weight(b[rhs]),
        zero(b.single(lhsZero)) {
    if (!accumulator.isInteger()) {
      input = input.to(accumulator);
      weight = weight.to(accumulator);
      zero = scalarLike(input, 0);
      return;
    }
    if (!isZero(b[rhsZero]))
      weight = weight.to(accumulator) - b.single(rhsZero).to(accumulator);
    // Dot-product instructions take unsigned bytes. Adding 128 to both leaves x - z as it is.
    if (ElementsAttr known = ttir::splatValue(zero);
        known && elementOf(input).isSignlessInteger(8)) {
      input = input.to(b.unsignedType(8)) ^ 128;
      zero = scalarLike(input, elementBits(known, 0) ^ 128);
    }
  }

  /// Adds `bias` to `sums`, which ran over `dims` of the weight, and takes out the zero point.
  Tensor finish(Tensor sums, Ints dims, const Shape &shape, Tensor bias) const {
    if (accumulator.isInteger()) {
      Tensor total = b.reduce(Kind::Add, weight.to(accumulator), dims);
      bias = bias - (total.reshape(shape) * zero.to(accumulator)).to(elementOf(bias));
    }
    return sums.to(elementOf(bias)) + bias;
  }

  Converter &b;
  Type accumulator;
  Tensor input, weight, zero;
};

template <class Op>
Factors factorsOf(Converter &b, Op op) {
  return {b, op.getInput(), op.getInputZp(), op.getWeight(), op.getWeightZp(), op};
}

/// Dot-product instructions take four adjacent bytes, which three channels are not. But the taps
/// along a row adjoin, so they count as one of more channels, filled up with zero weights.
void joinRowTaps(Converter &b, Factors &factors, SlidingWindow &window) {
  auto joinLastTwo = [](Tensor x) {
    return x.reshape(join({x.shape().drop_back(2), x.size(-2) * x.size(-1), 1}));
  };
  int64_t channels = factors.input.staticSize(-1), row = window.rank() - 1;
  Tensor weight = joinLastTwo(factors.weight);
  int64_t taps = llvm::alignTo(weight.staticSize(-2), 4), filler = taps - weight.staticSize(-2);
  Dims none(weight.rank(), 0), after = none;
  after[weight.axis(-2)] = filler;
  factors.weight = b.pad(weight, none, after);
  factors.input = joinLastTwo(factors.input);
  window.kernel[row] = taps;
  window.stride[row] *= channels;
  window.padding[row] *= channels;
  window.padding.back() = window.padding.back() * channels + filler;
}

/// The weight is [O, taps..., C].
Tensor convolve(Converter &b, Factors factors, SlidingWindow window) {
  bool isInteger = factors.accumulator.isInteger();
  // TT-NN has a convolution of floats in two dimensions.
  if (window.rank() == 2 && !isInteger)
    return b.conv2d(factors.input, factors.weight.permute({0, 3, 1, 2}), window, /*groups=*/1);
  if (isInteger && factors.input.staticSize(-1) % 4 != 0 && window.dilation.back() == 1 &&
      window.kernel.back() > 1)
    joinRowTaps(b, factors, window);
  Tensor windows = patches(factors.input, window, factors.zero);
  int64_t rank = factors.weight.rank();
  Dims tapsAndChannels = llvm::to_vector(llvm::seq(rank - 1, windows.rank()));
  return b.dot(windows, factors.weight, {}, tapsAndChannels, {}, ttir::otherDims(rank, 0),
               factors.accumulator);
}

template <class Op>
Lowered addBias(Converter &b, Op op, const Factors &factors, Tensor sums) {
  Tensor bias = b[op.getBias()];
  if (b.errorIf(staticSizeOf(bias) != 1 && staticSizeOf(bias) != sums.staticSize(-1),
                "the bias has neither one element nor one for each output channel"))
    return std::nullopt;
  Dims summed =
      std::is_same_v<Op, DepthwiseConv2DOp> ? Dims{0, 1} : ttir::otherDims(rankOf(sums), 0);
  return factors.finish(sums, summed, sums.staticSize(-1), bias.to(b.stored(op)));
}

bool channelsDiffer(Converter &b, const Factors &factors, int64_t weightDim) {
  int64_t given = factors.input.staticSize(-1), wanted = staticShapeOf(factors.weight)[weightDim];
  return b.errorIf(given != wanted, "the input has ", given, " channels and the weight ", wanted);
}

template <class Op>
Lowered lowerConv(Converter &b, Op op) {
  Factors factors = factorsOf(b, op);
  Ints kernel = factors.weight.staticShape().drop_front().drop_back();
  SlidingWindow window = windowOf(kernel, op.getStride(), op.getDilation(), op.getPad());
  if (channelsDiffer(b, factors, factors.weight.axis(-1)) ||
      anyStrideMisses(b, factors.input.shape(), window))
    return std::nullopt;
  return addBias(b, op, factors, convolve(b, factors, window));
}

/// The weight is [KH, KW, C, multiplier].
Lowered lowerDepthwise(Converter &b, DepthwiseConv2DOp op) {
  Factors factors = factorsOf(b, op);
  Ints kernel = factors.weight.staticShape().take_front(2);
  SlidingWindow window = windowOf(kernel, op.getStride(), op.getDilation(), op.getPad());
  if (channelsDiffer(b, factors, 2) || anyStrideMisses(b, factors.input.shape(), window))
    return std::nullopt;
  int64_t channels = factors.weight.staticSize(2), multiplier = factors.weight.staticSize(3);
  Tensor weight = factors.weight.reshape(join({kernel, channels * multiplier}));
  if (!factors.accumulator.isInteger()) {
    Tensor oihw = weight.permute({2, 0, 1}).unsqueeze(1);
    return addBias(b, op, factors, b.conv2d(factors.input, oihw, window, /*groups=*/channels));
  }
  Tensor windows = patches(factors.input, window, factors.zero).repeatInterleave(-1, multiplier);
  Tensor products = windows.to(factors.accumulator) * weight.to(factors.accumulator);
  return addBias(b, op, factors, b.reduce(Kind::Add, products, {3, 4}));
}

/// A convolution with the reversed kernel, over the input spread out by the strides.
Lowered lowerTransposed(Converter &b, TransposeConv2DOp op) {
  Factors factors = factorsOf(b, op);
  if (channelsDiffer(b, factors, 3))
    return std::nullopt;
  Ints kernel = factors.weight.staticShape().slice(1, 2);
  SlidingWindow window = windowOf(kernel, {1, 1}, {1, 1}, op.getOutPad());
  for (auto [side, count] : llvm::enumerate(window.padding))
    count += kernel[side % 2] - 1;
  Dims none(4, 0), gaps = {0, op.getStride()[0] - 1, op.getStride()[1] - 1, 0};
  factors.input = b.padInterior(factors.input, none, none, gaps, factors.zero);
  factors.weight = b.reverse(factors.weight, {1, 2});
  return addBias(b, op, factors, convolve(b, factors, window));
}

Lowered lowerMatMul(Converter &b, MatMulOp op) {
  Factors factors(b, op.getA(), op.getAZp(), op.getB(), op.getBZp(), op);
  Shape left = factors.input.shape(), right = factors.weight.shape();
  if (b.errorIf(!demandEqual(Shape{left[0], left[2]}, right.take_front(2)), "the shapes ", left,
                " and ", right, " are not [N, H, C] and [N, C, W]"))
    return std::nullopt;
  Tensor sums = b.batchMatmul(factors.input, factors.weight, factors.accumulator);
  // Adding -0 changes no float, so it stands for an absent bias.
  return factors.finish(sums, 1, {right[0], 1, right[2]}, b.scalar(b.stored(op), -0.0));
}

} // namespace

SlidingWindow windowOf(Ints kernel, Ints stride, Ints dilation, Ints pad) {
  Dims padding;
  for (size_t side : {0, 1})
    for (size_t axis : llvm::seq(kernel.size()))
      padding.push_back(pad[2 * axis + side]);
  return {Dims(kernel), Dims(stride), Dims(dilation), padding};
}

bool anyStrideMisses(Converter &b, const Shape &input, const SlidingWindow &window) {
  return llvm::any_of(llvm::seq(window.rank()), [&](int64_t axis) {
    Size padded = window.before()[axis] + input[1 + axis] + window.after()[axis];
    Size room = padded - 1 - (window.kernel[axis] - 1) * window.dilation[axis];
    return b.errorIf(!demand(room >= 0) || !demandEqual(room % window.stride[axis], 0),
                     "the stride ", window.stride[axis], " does not divide the ", room,
                     " steps that the window can take");
  });
}

void addProductRules(Rules &rules) {
  rules.add(lowerConv<Conv2DOp>, lowerConv<Conv3DOp>, lowerDepthwise, lowerTransposed, lowerMatMul);
}

} // namespace tenon::tosa
