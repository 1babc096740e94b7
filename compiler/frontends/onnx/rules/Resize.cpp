// `Resize`, one dimension after another.
#include "compiler/frontends/onnx/rules/Common.h"
#include "compiler/ttir/build/Taps.h"

using namespace mlir;
using namespace tenon::ttir;

namespace tenon::onnx {
namespace {

/// One dimension.
struct Axis {
  int64_t dim;
  Size input, output = 0;
  /// If it is given, the result's size was rounded from it.
  std::optional<double> scale = {};
  /// The part of the input to crop to, from 0 to 1.
  double begin = 0, end = 1;
};

/// `floor(size * scale)`, with the product in f32 as the specification has it.
Size scaledSize(Converter &b, Size size, double scale) {
  constexpr double fewBits = 1 << 10, mostScale = 1 << 30;
  need(scale > 0 && scale < mostScale, "positive scales, not ", scale);
  if (double numerator = scale * fewBits; numerator == std::floor(numerator))
    return size * static_cast<int64_t>(numerator) / static_cast<int64_t>(fewBits);
  if (!size.isStatic())
    return b.countIn(b.size(size, b.builder.getF32Type()) * scale);
  float product = static_cast<float>(size.staticValue()) * static_cast<float>(scale);
  need(product < 0x1p56F, "a smaller result");
  return static_cast<int64_t>(product);
}

class Resizer {
public:
  explicit Resizer(const Node &node)
      : node(node), b(node.b), isOld(node.opset() < 11),
        mode(node.choice("mode", {"nearest", "linear", "bilinear", "cubic"})),
        mapping(isOld ? "asymmetric"
                      : node.choice("coordinate_transformation_mode",
                                    {"half_pixel", "half_pixel_symmetric", "pytorch_half_pixel",
                                     "align_corners", "asymmetric", "tf_half_pixel_for_nn",
                                     "tf_crop_and_resize"})),
        rounding(node.choice("nearest_mode",
                             {"round_prefer_floor", "round_prefer_ceil", "floor", "ceil"})),
        slope(node.real("cubic_coeff_a", -0.75)), outside(node.real("extrapolation_value", 0)),
        excludesOutside(node.flag("exclude_outside")), antialiases(node.flag("antialias")) {}

  Tensor resize() {
    Tensor x = node.input(0);
    Type element = x.element();
    x = mode == "nearest" ? x : x.atLeastF32();
    SmallVector<Axis> axes = axesToResize();
    // Between convolutions the channels are last, and fill vectors. Colours and classes do neither.
    constexpr int64_t usualChannels = 8;
    int64_t last = x.rank() - 1;
    bool isImage = last >= 2 && divides(usualChannels, x.size(1));
    x = isImage ? channelsLast(x) : x;
    for (Axis axis : llvm::reverse(axes)) {
      if (isImage && axis.dim > 0)
        axis.dim = axis.dim == 1 ? last : axis.dim - 1;
      x = resize(x, axis);
    }
    x = isImage ? channelsFirst(x) : x;
    if (x.element() == element || !element.isInteger())
      return x.to(element);
    return roundEven(x).to(b.i64()).saturateTo(element);
  }

private:
  /// Null if the input is absent or empty.
  Tensor given(size_t input) const {
    Tensor x = node.optionalInput(input);
    return x && sizeOf(x) != 0 ? x : Tensor();
  }

  SmallVector<Axis> axesToResize() const {
    Tensor x = node.input(0);
    SmallVector<Axis> axes;
    for (int64_t dim : node.has("axes") ? axesOf(x.rank(), node.ints("axes")) : dimsFrom(x, 0))
      axes.push_back({.dim = dim, .input = x.size(dim)});
    Tensor region = isOld ? Tensor() : given(1), scales = given(isOld ? 1 : 2);
    if (region && mapping == "tf_crop_and_resize") {
      SmallVector<double> bounds = b.realsIn(region);
      need(bounds.size() == 2 * axes.size(), "a start and an end for each axis");
      for (auto [number, axis] : llvm::enumerate(axes))
        std::tie(axis.begin, axis.end) = std::pair(bounds[number], bounds[axes.size() + number]);
    }

    StringRef policy =
        node.choice("keep_aspect_ratio_policy", {"stretch", "not_larger", "not_smaller"});
    if (scales || node.has("scales")) {
      SmallVector<double> factors = scales ? b.realsIn(scales) : node.reals("scales");
      need(factors.size() == axes.size() && !given(3), "a scale for each axis, and no sizes");
      for (auto [axis, factor] : llvm::zip(axes, factors)) {
        axis.scale = factor;
        axis.output = scaledSize(b, axis.input, factor);
      }
      return axes;
    }
    Shape sizes = b.sizesIn(node.input(3));
    need(sizes.size() == axes.size(), "a size for each axis");
    for (auto [axis, size] : llvm::zip(axes, sizes)) {
      need(size >= 0, "sizes that are not negative");
      axis.output = size;
    }
    if (policy != "stretch")
      keepAspectRatio(axes, /*takesLeast=*/policy == "not_larger");
    return axes;
  }

  static void keepAspectRatio(MutableArrayRef<Axis> axes, bool takesLeast) {
    SmallVector<double> ratios = llvm::map_to_vector(axes, ratioOf);
    for (Axis &axis : axes) {
      axis.scale = takesLeast ? *llvm::min_element(ratios) : *llvm::max_element(ratios);
      need(std::isfinite(*axis.scale), "an input with elements");
      axis.output = std::llround(*axis.scale * double(axis.input.staticValue()));
    }
  }

  static double ratioOf(const Axis &axis) {
    return axis.scale ? *axis.scale
                      : double(axis.output.staticValue()) / double(axis.input.staticValue());
  }

  /// Where in the input each of the result's elements lies, as [output, 1] of f64.
  Tensor coordinates(const Axis &axis) const {
    Type f32 = b.builder.getF32Type(), f64 = b.builder.getF64Type();
    Tensor index = b.iota({axis.output, 1}, 0, f64);
    Tensor input = b.size(axis.input, f64), output = b.size(axis.output, f64);
    // Dividing last keeps a whole coordinate whole. A scale is an f32, and 3 / 0.6f must give 5.
    auto shrunk = [&](Tensor place) {
      return axis.scale ? (place.to(f32) / *axis.scale).to(f64) : place * input / output;
    };
    if (mapping == "asymmetric")
      return shrunk(index);
    if (mapping == "tf_half_pixel_for_nn")
      return shrunk(index + 0.5);
    if (mapping == "align_corners")
      return where(output > 1, index * (input - 1) / (output - 1), 0);
    if (mapping == "tf_crop_and_resize") {
      Tensor span = (input - 1) * (axis.end - axis.begin);
      return where(output > 1, index * span / (output - 1), span / 2) + (input - 1) * axis.begin;
    }
    Tensor centers = shrunk(index + 0.5) - 0.5;
    if (mapping == "half_pixel_symmetric")
      return centers + (input - shrunk(output)) / 2;
    return mapping == "pytorch_half_pixel" ? where(output > 1, centers, 0) : centers;
  }

  Tensor nearest(Tensor places, const Axis &axis) const {
    if (isOld)
      return ratioOf(axis) < 1 ? ceil(places) : floor(places);
    if (rounding.starts_with("round"))
      return rounding.ends_with("floor") ? ceil(places - 0.5) : floor(places + 0.5);
    return rounding == "floor" ? floor(places) : ceil(places);
  }

  /// Against aliasing, the kernel is stretched as the image shrinks, to take in every element.
  Taps tapsAround(Tensor centers, const Axis &axis) const {
    double stretch = antialiases ? std::max(1 / ratioOf(axis), 1.0) : 1;
    need(stretch < INT32_MAX, "a result with elements");
    auto reach = static_cast<int64_t>(std::ceil((mode == "cubic" ? 2 : 1) * stretch));
    Tensor places = floor(centers) + (b.iota(2 * reach, 0, centers.element()) - double(reach - 1));
    Tensor offsets = (places - centers) / stretch;
    Tensor weights = mode == "cubic" ? cubicKernel(offsets, slope) : maximum(1 - abs(offsets), 0);
    if (excludesOutside)
      weights = where((places >= 0) & (places < sizeLike(places, axis.input)), weights, 0);
    if (excludesOutside || antialiases)
      weights = where(weights.sum(1), weights / weights.sum(1), 0);
    return {.places = places.toIndex(), .weights = weights};
  }

  /// How often each element is repeated, if that is all that happens. Views then do.
  std::optional<int64_t> copiesAlong(const Axis &axis) const {
    std::optional<Size> quotient = exactQuotient(axis.output, axis.input);
    if (!quotient || !quotient->isStatic() || mapping == "tf_crop_and_resize")
      return std::nullopt;
    int64_t copies = quotient->staticValue();
    bool roundsDown = mapping == "asymmetric" && (isOld || rounding == "floor");
    bool roundsToCenter = mapping.starts_with("half_pixel") && rounding.starts_with("round");
    bool repeats = copies == 1 || (mode == "nearest" && (roundsDown || roundsToCenter));
    return repeats && axis.scale.value_or(copies) == double(copies) ? std::optional(copies)
                                                                    : std::nullopt;
  }

  Tensor resize(Tensor x, const Axis &axis) const {
    if (std::optional<int64_t> copies =
            axis.output == axis.input && axis.input == 0 ? 1 : copiesAlong(axis))
      return x.repeatInterleave(axis.dim, *copies);
    Tensor centers = coordinates(axis);
    Taps taps =
        mode == "nearest" ? Taps{nearest(centers, axis).toIndex()} : tapsAround(centers, axis);
    Tensor result = resample(nonEmpty(b, x, axis.dim), axis.dim, taps);
    if (mapping != "tf_crop_and_resize")
      return result;
    Tensor isInside = (centers >= 0) & (centers <= sizeLike(centers, axis.input - 1));
    return where(isInside.along(result, axis.dim), result, outside);
  }

  const Node &node;
  Converter &b;
  /// `Upsample`, or the first `Resize`.
  bool isOld;
  StringRef mode, mapping, rounding;
  double slope, outside;
  bool excludesOutside, antialiases;
};

Results resize(const Node &node) { return Resizer(node).resize(); }

} // namespace

Rules resizeRules() { return {{"Resize Upsample", resize}}; }

} // namespace tenon::onnx
