// Convolutions and matmul. An integer input keeps its narrow type, so that a target can use its
// dot-product instructions: the sum of (x - z) * w is that of x * w, less z times that of w.
#include "compiler/frontends/tosa/Converter.h"

using namespace mlir;

namespace tenon::tosa {
namespace {

/// The two sides of a product, ready to multiply.
struct Factors {
  Factors(Converter &b, Value lhs, Value lhsZero, Value rhs, Value rhsZero, Value result)
      : b(b), accumulator(accumulatorFor(b.stored(result))), input(b[lhs]), weight(b[rhs]),
        zero(b.single(lhsZero)) {
    if (!accumulator.isInteger()) {
      input = input.to(accumulator);
      weight = weight.to(accumulator);
      zero = input.like(0.0);
      return;
    }
    if (!isZero(b[rhsZero]))
      weight = weight.to(accumulator) - b.single(rhsZero).to(accumulator);
    // Dot-product instructions take unsigned bytes. Adding 128 to both leaves x - z as it is.
    if (ElementsAttr known = ttir::splatValue(zero);
        known && elementOf(input).isSignlessInteger(8)) {
      input = input.to(unsignedType(b, 8)) ^ 128;
      zero = input.withBits(elementBits(known, 0) ^ 128);
    }
  }

  /// Adds `bias` to `sums`, which ran over `dims` of the weight, and takes out the zero point.
  Term finish(Value sums, Ints dims, Ints shape, Term bias) const {
    if (accumulator.isInteger()) {
      Term total(b, b.reduce(Kind::Add, weight.to(accumulator), dims));
      bias = bias - (total.reshape(shape) * zero.to(accumulator)).to(elementOf(bias));
    }
    return Term(b, sums).to(elementOf(bias)) + bias;
  }

  Converter &b;
  Type accumulator;
  Term input, weight, zero;
};

template <class Op>
Factors factorsOf(Converter &b, Op op) {
  return {b, op.getInput(), op.getInputZp(), op.getWeight(), op.getWeightZp(), op};
}

struct Geometry {
  /// A low and a high count for each spatial dimension.
  Shape padding, strides, dilations;
};

/// [N, positions..., taps..., C]
Value patchesOf(Converter &b, const Factors &factors, Ints taps, const Geometry &geometry) {
  int64_t rank = rankOf(factors.input);
  Shape low(rank, 0), high(rank, 0);
  for (size_t axis = 0; axis < taps.size(); ++axis) {
    low[1 + axis] = geometry.padding[2 * axis];
    high[1 + axis] = geometry.padding[2 * axis + 1];
  }
  Value windows = b.windows(b.pad(factors.input, low, high, factors.zero), join({1, taps, 1}),
                            join({1, geometry.strides, 1}), join({1, geometry.dilations, 1}));
  Shape order = join({ttir::otherDims(2 * rank, rank - 1), rank - 1});
  return b.reshape(b.permute(windows, order), join({shapeOf(windows).take_front(rank - 1), taps,
                                                    shapeOf(factors.input).back()}));
}

/// TT-NN has a convolution of floats in two dimensions.
Value floatConv2d(Converter &b, Value input, Value weight, const Geometry &geometry,
                  int32_t groups) {
  Ints pad = geometry.padding, kernel = shapeOf(weight).take_back(2);
  Shape shape = {shapeOf(input)[0], 0, 0, shapeOf(weight)[0]};
  for (int axis : {0, 1})
    shape[1 + axis] =
        ttir::windowCount(shapeOf(input)[1 + axis] + pad[2 * axis] + pad[2 * axis + 1],
                          kernel[axis], geometry.strides[axis], geometry.dilations[axis]);
  auto ints = [&](Ints values) { return b.builder.getDenseI64ArrayAttr(values); };
  return ttir::Conv2dOp::create(b.builder, b.location, typeOf(input).clone(shape), input, weight,
                                nullptr, ints(geometry.strides),
                                ints({pad[0], pad[2], pad[1], pad[3]}), ints(geometry.dilations),
                                groups);
}

/// Dot-product instructions take four adjacent bytes, which three channels are not. But the taps
/// along a row adjoin, so they count as one of more channels, filled up with zero weights.
void joinRowTaps(Converter &b, Factors &factors, Geometry &geometry) {
  auto joinLastTwo = [](Term x) {
    Ints shape = shapeOf(x);
    return x.reshape(join({shape.drop_back(2), llvm::product_of(shape.take_back(2)), 1}));
  };
  int64_t channels = shapeOf(factors.input).back();
  Term weight = joinLastTwo(factors.weight);
  Shape none(rankOf(weight), 0), extra = none;
  extra.end()[-2] = -shapeOf(weight).end()[-2] & 3;
  factors.weight = {b, b.pad(weight, none, extra)};
  factors.input = joinLastTwo(factors.input);
  for (int64_t *count :
       {&geometry.strides.back(), &geometry.padding.end()[-2], &geometry.padding.back()})
    *count *= channels;
  geometry.padding.back() += extra.end()[-2];
}

/// The weight is [O, taps..., C].
Value convolve(Converter &b, Factors factors, Geometry geometry) {
  if (factors.accumulator.isInteger() && shapeOf(factors.input).back() % 4 != 0 &&
      geometry.dilations.back() == 1 && shapeOf(factors.weight).end()[-2] > 1)
    joinRowTaps(b, factors, geometry);
  Ints weight = shapeOf(factors.weight);
  int64_t rank = weight.size();
  if (rank == 4 && !factors.accumulator.isInteger())
    return floatConv2d(b, factors.input, b.permute(factors.weight, {0, 3, 1, 2}), geometry, 1);
  Value patches = patchesOf(b, factors, weight.slice(1, rank - 2), geometry);
  return b.dot(patches, factors.weight, {}, llvm::to_vector(llvm::seq(rank - 1, rankOf(patches))),
               {}, ttir::otherDims(rank, 0), factors.accumulator);
}

template <class Op>
Lowered addBias(Converter &b, Op op, const Factors &factors, Value sums) {
  Term bias = b[op.getBias()];
  if (b.errorIf(sizeOf(bias) != 1 && sizeOf(bias) != shapeOf(sums).back(),
                "the bias has neither one element nor one for each output channel"))
    return std::nullopt;
  Shape summed =
      std::is_same_v<Op, DepthwiseConv2DOp> ? Shape{0, 1} : ttir::otherDims(rankOf(sums), 0);
  return factors.finish(sums, summed, shapeOf(sums).back(), bias.to(b.stored(op)));
}

bool channelsDiffer(Converter &b, const Factors &factors, int64_t weightDim) {
  int64_t given = shapeOf(factors.input).back(), wanted = shapeOf(factors.weight)[weightDim];
  return b.errorIf(given != wanted, "the input has ", given, " channels and the weight ", wanted);
}

template <class Op>
Geometry geometryOf(Op op) {
  return {Shape(op.getPad()), Shape(op.getStride()), Shape(op.getDilation())};
}

template <class Op>
Lowered lowerConv(Converter &b, Op op) {
  Factors factors = factorsOf(b, op);
  Ints weight = shapeOf(factors.weight);
  if (channelsDiffer(b, factors, weight.size() - 1) ||
      anyStrideMisses(b, shapeOf(factors.input), weight.slice(1, weight.size() - 2), op.getPad(),
                      op.getStride(), op.getDilation()))
    return std::nullopt;
  return addBias(b, op, factors, convolve(b, factors, geometryOf(op)));
}

Lowered lowerDepthwise(Converter &b, DepthwiseConv2DOp op) {
  Factors factors = factorsOf(b, op);
  Ints weight = shapeOf(factors.weight), taps = weight.take_front(2);
  if (channelsDiffer(b, factors, 2) || anyStrideMisses(b, shapeOf(factors.input), taps, op.getPad(),
                                                       op.getStride(), op.getDilation()))
    return std::nullopt;
  int64_t channels = weight[2] * weight[3];
  Term flat = factors.weight.reshape(join({taps, channels}));
  if (!factors.accumulator.isInteger()) {
    Value oihw = b.reshape(b.permute(flat, {2, 0, 1}), join({channels, 1, taps}));
    return addBias(b, op, factors, floatConv2d(b, factors.input, oihw, geometryOf(op), weight[2]));
  }
  Value patches = patchesOf(b, factors, taps, geometryOf(op));
  Ints shape = shapeOf(patches);
  patches = b.broadcast(b.reshape(patches, join({shape, 1})), join({shape, weight[3]}));
  Term products =
      Term(b, patches).reshape(join({shape.drop_back(), channels})).to(factors.accumulator) *
      flat.to(factors.accumulator);
  return addBias(b, op, factors, b.reduce(Kind::Add, products, {3, 4}));
}

/// A convolution with the reversed kernel, over the input spread out by the strides.
Lowered lowerTransposed(Converter &b, TransposeConv2DOp op) {
  Factors factors = factorsOf(b, op);
  if (channelsDiffer(b, factors, 3))
    return std::nullopt;
  Geometry geometry{Shape(op.getOutPad()), {1, 1}, {1, 1}};
  for (auto [side, count] : llvm::enumerate(geometry.padding))
    count += shapeOf(factors.weight)[1 + side / 2] - 1;
  Shape none(4, 0), gaps = {0, op.getStride()[0] - 1, op.getStride()[1] - 1, 0};
  factors.input = {b, b.padInterior(factors.input, none, none, gaps, factors.zero)};
  factors.weight = {b, b.reverse(factors.weight, {1, 2})};
  return addBias(b, op, factors, convolve(b, factors, geometry));
}

Lowered lowerMatMul(Converter &b, MatMulOp op) {
  Factors factors(b, op.getA(), op.getAZp(), op.getB(), op.getBZp(), op);
  Ints left = shapeOf(factors.input), right = shapeOf(factors.weight);
  if (b.errorIf(left[0] != right[0] || left[2] != right[1], "the shapes [", left, "] and [", right,
                "] are not [N, H, C] and [N, C, W]"))
    return std::nullopt;
  Value sums = b.batchMatmul(factors.input, factors.weight, factors.accumulator);
  return factors.finish(sums, 1, {right[0], 1, right[2]}, {b, b.scalar(b.stored(op), -0.0)});
}

} // namespace

bool anyStrideMisses(Converter &b, Ints input, Ints taps, Ints pad, Ints strides, Ints dilations) {
  return llvm::any_of(llvm::seq(taps.size()), [&](size_t axis) {
    int64_t room = input[1 + axis] - 1 + pad[2 * axis] + pad[2 * axis + 1] -
                   (taps[axis] - 1) * dilations[axis];
    return b.errorIf(room < 0 || room % strides[axis] != 0, "the stride ", strides[axis],
                     " does not divide the ", room, " steps that the window can take");
  });
}

void addProductRules(Rules &rules) {
  rules.add(lowerConv<Conv2DOp>, lowerConv<Conv3DOp>, lowerDepthwise, lowerTransposed, lowerMatMul);
}

} // namespace tenon::tosa
