#include "compiler/frontends/tosa/Converter.h"

using namespace mlir;

namespace tenon::tosa {
namespace {

/// Where the result's rows or columns lie among the input's: `remainder / unit` after `before`.
struct Axis {
  Term before, remainder;
  int64_t unit;
};

std::optional<Axis> axisOf(Converter &b, ResizeOp op, int axis) {
  constexpr int64_t maxSize = 16384, maxUnit = 1 << 11, maxRatio = 16;
  Shape scale = b.ints(op.getScale());
  int64_t unit = scale[2 * axis], step = scale[2 * axis + 1];
  int64_t offset = b.ints(op.getOffset())[axis], border = b.ints(op.getBorder())[axis];
  int64_t size = shapeOf(b[op.getInput()])[1 + axis];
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

  Shape shape(3, 1);
  shape[1 + axis] = span / step + 1;
  // One more unit makes every position positive, so that division rounds down.
  Term position = Term(b, b.iota(shape, 1 + axis, b.builder.getI32Type())) * step + (offset + unit);
  return Axis{position / unit - 1, position.apply(Kind::Remainder, unit), unit};
}

Lowered lowerResize(Converter &b, ResizeOp op) {
  std::optional<Axis> y = axisOf(b, op, 0), x = y ? axisOf(b, op, 1) : std::nullopt;
  if (!x)
    return std::nullopt;
  Value input = b[op.getInput()];
  Shape pixels = {shapeOf(input)[0], sizeOf(y->before), sizeOf(x->before)};
  int64_t channels = shapeOf(input)[3];
  // The gather clamps each position to the image, as the specification does.
  auto pixel = [&](Term row, Term column) {
    Converter::Values starts = {b.iota(pixels, 0, b.builder.getI32Type()), b.broadcast(row, pixels),
                                b.broadcast(column, pixels)};
    return Term(b, b.gatherSlices(input, starts, {0, 1, 2}, {1, 1, 1, channels}))
        .reshape(join({pixels, channels}));
  };
  Type result = b.stored(op), wide = accumulatorFor(result);
  if (op.getMode() == ResizeMode::NEAREST_NEIGHBOR) {
    auto nearest = [](const Axis &axis) {
      return axis.before.unless(axis.remainder * 2 >= axis.unit, axis.before + 1);
    };
    return pixel(nearest(*y), nearest(*x)).to(result);
  }

  if (result.isInteger() && info(result).bits < 32)
    return b.error() << "in BILINEAR mode gives integers scaled up, which need i32 or i48";
  auto weight = [&](const Axis &axis, bool isAfter) {
    Term share = axis.remainder.reshape(join({shapeOf(axis.remainder), 1})).to(wide);
    if (!wide.isInteger())
      share = share / axis.unit;
    return isAfter ? share : share.like(wide.isInteger() ? axis.unit : 1) - share;
  };
  auto corner = [&](bool down, bool right) {
    return pixel(y->before + down, x->before + right).to(wide) * weight(*y, down) *
           weight(*x, right);
  };
  return (corner(false, false) + corner(false, true) + corner(true, false) + corner(true, true))
      .to(result);
}

} // namespace

void addResizeRule(Rules &rules) { rules.add(lowerResize); }

} // namespace tenon::tosa
