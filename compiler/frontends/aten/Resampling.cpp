// Interpolation, adaptive averages and padding with the input's own elements, and their gradients.
// Each works on its last `rank` dimensions, one after another.
#include "compiler/frontends/aten/Rule.h"
#include "compiler/ttir/build/Taps.h"

using namespace mlir;
using namespace tenon::ttir;

namespace tenon::aten {
namespace {

/// One dimension of an op, or of the op that it is the gradient of.
struct Axis {
  const Call &op;
  /// From the end, so that the width is -1.
  int64_t dim;
  Size input, output;

  /// The type that coordinates are computed in.
  Type real() const {
    return atLeastF32(op.element()).isF64() ? op.element() : op.b.builder.getF32Type();
  }
  Tensor number(Size size) const { return op.b.size(size, real()); }
  Tensor resultIndices() const { return op.b.iota({output, 1}, 0, real()); }
  Tensor clampToInput(Tensor places) const { return clip(places, 0, sizeLike(places, input - 1)); }

  /// The factor that the user gave, from which the result's size was rounded down.
  std::optional<double> factor() const {
    Call::Name name = op.has("scales") ? "scales"
                      : dim == -1      ? "scales_w"
                      : dim == -2      ? "scales_h"
                                       : "scales_d";
    return op.has(name) && op.real(name) > 0 ? std::optional(op.real(name)) : std::nullopt;
  }

  /// How far apart the result's elements lie in the input.
  Tensor step() const {
    if (op.flag("align_corners"))
      return where(number(output) > 1, number(input - 1) / number(output - 1), 0);
    return factor() ? op.b.scalar(real(), 1 / *factor()) : number(input) / number(output);
  }

  /// Where in the input each of the result's elements lies.
  Tensor coordinates() const {
    return op.flag("align_corners") ? resultIndices() * step()
                                    : (resultIndices() + 0.5) * step() - 0.5;
  }
};

Taps nearest(const Axis &axis) {
  return {.places = axis.clampToInput((axis.resultIndices() * axis.step()).toIndex())};
}

Taps nearestToCenter(const Axis &axis) {
  return {.places = axis.clampToInput(((axis.resultIndices() + 0.5) * axis.step()).toIndex())};
}

Taps linear(const Axis &axis) {
  Tensor coordinates = maximum(axis.coordinates(), 0);
  // PyTorch copies a dimension that keeps its size, whatever the factor.
  coordinates = where(equal(axis.number(axis.input), axis.number(axis.output)),
                      axis.resultIndices(), coordinates);
  Tensor below = axis.clampToInput(floor(coordinates)), fraction = minimum(coordinates - below, 1);
  Tensor tap = positions(axis.op.b, 2);
  return {.places = axis.clampToInput(below.toIndex() + tap),
          .weights = where(tap, fraction, 1 - fraction)};
}

Taps cubic(const Axis &axis) {
  Tensor coordinates = axis.coordinates();
  Tensor below = floor(coordinates), tap = axis.op.b.iota(4, 0, axis.real()) - 1;
  return {.places = axis.clampToInput((below + tap).toIndex()),
          .weights = cubicKernel(coordinates - below - tap, /*slope=*/-0.75)};
}

/// A kernel that reaches `radius` elements is stretched when the image shrinks, so that it takes in
/// every element.
template <int radius>
Taps antialiased(const Axis &axis) {
  Tensor stretch = maximum(axis.step(), 1), center = (axis.resultIndices() + 0.5) * axis.step();
  Tensor begin = maximum((center - stretch * radius + 0.5).toIndex(), 0);
  Tensor end = minimum((center + stretch * radius + 0.5).toIndex(), sizeLike(begin, axis.input));
  // No way of computing the step gives more than this.
  Size longestStep = ceilDiv(axis.input, max(axis.output - 1, 1)) + 1;
  if (axis.factor())
    longestStep = max(longestStep, int64_t(std::min(std::ceil(1 / *axis.factor()), 0x1p31)));
  Tensor places = begin + positions(axis.op.b, min(longestStep * 2 * radius + 1, axis.input));
  Tensor offset = (places.to(axis.real()) - center + 0.5) / stretch, isUsed = places < end;
  Tensor weights = radius == 1 ? maximum(1 - abs(offset), 0) : cubicKernel(offset, /*slope=*/-0.5);
  weights = where(isUsed, weights, 0);
  Tensor total = weights.sum(1);
  return {.places = places, .weights = where(total, weights / total, 0), .isUsed = isUsed};
}

Taps adaptive(const Axis &axis) { return adaptiveTaps(axis.op.b, axis.input, axis.output); }

/// Where each element of a padded result would be if the input went on for ever.
Tensor paddedPlaces(const Axis &axis) {
  Shape padding = axis.op.sizes("padding");
  size_t before = 2 * (-1 - axis.dim);
  need(before < padding.size(), "more `padding`");
  Tensor places = positions(axis.op.b, axis.output).unsqueeze(1);
  return places - sizeLike(places, padding[before]);
}

Taps replicated(const Axis &axis) { return {.places = axis.clampToInput(paddedPlaces(axis))}; }

Taps reflected(const Axis &axis) {
  Tensor places = abs(paddedPlaces(axis)), last = sizeLike(places, axis.input - 1);
  return {.places = last - abs(last - places)};
}

using MakeTaps = Taps (*)(const Axis &);

/// Null unless a view or a plain reduction gives the same, which is faster.
Tensor shortcut(MakeTaps makeTaps, const Axis &axis, Tensor x) {
  if (makeTaps == adaptive)
    if (std::optional<Size> window = exactQuotient(axis.input, axis.output))
      return x.unflatten(axis.dim, {axis.output, *window}).mean(axis.dim).squeeze(axis.dim);
  if (makeTaps == nearest || makeTaps == nearestToCenter)
    for (int64_t copies : {1, 2, 4, 8})
      if (axis.output == axis.input * copies && axis.factor().value_or(copies) == double(copies))
        return x.repeatInterleave(axis.dim, copies);
  return {};
}

template <MakeTaps makeTaps, int rank>
Results forward(const Call &op) {
  Tensor x = op.tensor("self");
  need(x.expectRank(op.shape().size()).rank() >= rank, "more dimensions");
  bool onlyMoves =
      llvm::is_contained<MakeTaps>({nearest, nearestToCenter, replicated, reflected}, makeTaps);
  x = onlyMoves ? x : x.atLeastF32();
  for (int64_t dim = -1; dim >= -rank; --dim) {
    Axis axis{.op = op, .dim = dim, .input = x.size(dim), .output = op.shape()[x.axis(dim)]};
    Tensor faster = shortcut(makeTaps, axis, x);
    x = faster ? faster : resample(x, dim, makeTaps(axis));
  }
  if (onlyMoves || !op.element().isInteger())
    return x;
  need(op.element().isUnsignedInteger(8), "floats, or the bytes of an image");
  return clip(x + 0.5, 0, UINT8_MAX);
}

template <MakeTaps makeTaps, int rank>
Results backward(const Call &op) {
  Tensor gradient = widen(op.tensor("grad_output"));
  need(gradient.expectRank(op.shape().size()).rank() >= rank, "more dimensions");
  for (int64_t dim = -rank; dim < 0; ++dim) {
    Axis axis{.op = op,
              .dim = dim,
              .input = op.shape()[gradient.axis(dim)],
              .output = gradient.size(dim)};
    gradient = spread(gradient, dim, makeTaps(axis), axis.input);
  }
  return gradient;
}

template <MakeTaps makeTaps, int rank>
void add(Rules &rules, const std::string &name) {
  rules.emplace_back(name, forward<makeTaps, rank>);
  rules.emplace_back(name + "_backward", backward<makeTaps, rank>);
}

/// The op's name ends in `1d`, `2d` or `3d`.
template <MakeTaps makeTaps>
void addEachRank(Rules &rules, const std::string &stem) {
  add<makeTaps, 1>(rules, stem + "1d");
  add<makeTaps, 2>(rules, stem + "2d");
  add<makeTaps, 3>(rules, stem + "3d");
}

} // namespace

Rules resamplingRules() {
  Rules rules;
  addEachRank<nearest>(rules, "upsample_nearest");
  addEachRank<nearestToCenter>(rules, "_upsample_nearest_exact");
  addEachRank<replicated>(rules, "replication_pad");
  addEachRank<reflected>(rules, "reflection_pad");
  add<linear, 1>(rules, "upsample_linear1d");
  add<linear, 2>(rules, "upsample_bilinear2d");
  add<linear, 3>(rules, "upsample_trilinear3d");
  add<cubic, 2>(rules, "upsample_bicubic2d");
  add<antialiased<1>, 2>(rules, "_upsample_bilinear2d_aa");
  add<antialiased<2>, 2>(rules, "_upsample_bicubic2d_aa");
  add<adaptive, 2>(rules, "_adaptive_avg_pool2d");
  add<adaptive, 3>(rules, "_adaptive_avg_pool3d");
  return rules;
}

} // namespace tenon::aten
