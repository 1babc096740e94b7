// TOSA finds its coordinates in integers, and weighs four corners where other frameworks
// interpolate along each dimension in turn. So it shares only the taking of pixels with them.
#include "compiler/ttir/build/Resize.h"
#include "compiler/frontends/tosa/Converter.h"

using namespace mlir;

namespace tenon::tosa {
namespace {

/// Where the result's rows or columns lie among the input's: `remainder / unit` after `before`.
struct Axis {
  Tensor before, remainder;
  int64_t unit;
};

std::optional<Axis> axisOf(Converter &b, ResizeOp op, int axis) {
  constexpr int64_t maxSize = 16384, maxUnit = 1 << 11, maxRatio = 16;
  Dims scale = b.ints(op.getScale());
  int64_t unit = scale[2 * axis], step = scale[2 * axis + 1];
  int64_t offset = b.ints(op.getOffset())[axis], border = b.ints(op.getBorder())[axis];
  int64_t size = b[op.getInput()].staticSize(1 + axis);
  if (b.errorIf(unit <= 0 || unit > maxUnit, "the scale's numerator ", unit,
                " is not in 1..2048") ||
      b.errorIf(step <= 0 || step >= maxRatio * unit, "the scale ", unit, "/", step,
                " is not above 1/16") ||
      b.errorIf(offset < -unit || offset >= maxRatio * unit, "the offset ", offset,
                " is not in [-1, 16) times the scale's numerator") ||
      b.errorIf(border < -maxRatio * unit || border >= unit, "the border ", border,
                " is not in [-16, 1) times the scale's numerator"))
    return std::nullopt;
  int64_t span = (size - 1) * unit - offset + border;
  if (b.errorIf(span < 0 || span % step != 0, "the scale's denominator ", step, " does not divide ",
                span) ||
      b.errorIf(std::max(size, span / step + 1) >= maxSize, "a size is not below ", maxSize))
    return std::nullopt;

  // One more unit makes every position positive, so that division rounds down.
  Tensor position = b.iota(span / step + 1, 0, b.builder.getI32Type()) * step + (offset + unit);
  return Axis{.before = position / unit - 1, .remainder = fmod(position, unit), .unit = unit};
}

Lowered lowerResize(Converter &b, ResizeOp op) {
  std::optional<Axis> y = axisOf(b, op, 0);
  if (!y)
    return std::nullopt;
  std::optional<Axis> x = axisOf(b, op, 1);
  if (!x)
    return std::nullopt;
  Tensor image = b[op.getInput()];
  Type result = b.stored(op), wide = accumulatorFor(result);
  if (op.getMode() == ResizeMode::NEAREST_NEIGHBOR) {
    auto nearest = [](const Axis &axis) {
      return where(axis.remainder * 2 >= axis.unit, axis.before + 1, axis.before);
    };
    return takePixels(image, nearest(*y), nearest(*x)).to(result);
  }

  if (result.isInteger() && info(result).bits < 32)
    return b.error() << "in BILINEAR mode gives integers scaled up, which need i32 or i48";
  // An axis's two weights add up to 1, or for integers to its unit.
  auto weight = [&](const Axis &axis, bool isAfter) {
    Tensor fraction = axis.remainder.to(wide);
    if (!wide.isInteger())
      fraction = fraction / axis.unit;
    return isAfter ? fraction : (wide.isInteger() ? axis.unit : 1) - fraction;
  };
  auto corner = [&](bool down, bool right) {
    Tensor pixels = takePixels(image, y->before + down, x->before + right).to(wide);
    return pixels * weight(*y, down).along(pixels, 1) * weight(*x, right).along(pixels, 2);
  };
  Tensor sum =
      corner(false, false) + corner(false, true) + corner(true, false) + corner(true, true);
  return sum.to(result);
}

} // namespace

void addResizeRule(Rules &rules) { rules.add(lowerResize); }

} // namespace tenon::tosa
