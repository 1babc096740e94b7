#include "compiler/frontends/stablehlo/Window.h"

using namespace mlir;

namespace tenon::stablehlo {

bool checkAmounts(Checker &c, Ints input, Ints low, Ints high, Ints interior) {
  constexpr int64_t limit = int64_t{1} << 56;
  auto isModest = [](int64_t amount) { return -limit < amount && amount < limit; };
  auto spreads = [](int64_t size, int64_t gap) { return size <= 1 || gap < limit / size; };
  return c.require(
      "", llvm::all_of(join({low, high}), isModest) && llvm::equal(input, interior, spreads),
      "the padding or dilation is too large");
}

Shape paddedShape(Ints input, Ints low, Ints high, Ints interior) {
  Shape shape;
  for (auto [size, before, after, gap] : llvm::zip(input, low, high, interior))
    shape.push_back(before + size + std::max<int64_t>(size - 1, 0) * gap + after);
  return shape;
}

Window::Window(Ints sizes, OptionalInts strides, DenseIntElementsAttr padding,
               OptionalInts baseDilations, OptionalInts dilations)
    : sizes(sizes), low(sizes.size(), 0), high(low), paddingShape{std::ssize(sizes), 2} {
  // Exporters write an empty list, too, for one that they leave out.
  auto orOnes = [&](OptionalInts given) {
    return given && !given->empty() ? Shape(*given) : Shape(sizes.size(), 1);
  };
  this->strides = orOnes(strides);
  this->baseDilations = orOnes(baseDilations);
  this->dilations = orOnes(dilations);
  if (!padding || padding.empty())
    return;
  if (padding.getType().getShape() == Ints(paddingShape))
    for (auto [index, amount] : llvm::enumerate(padding.getValues<int64_t>())) {
      Shape &side = index % 2 == 0 ? low : high;
      side[index / 2] = amount;
    }
  paddingShape = Shape(padding.getType().getShape());
}

bool Window::checkPadding(Checker &c, StringRef label, Ints input) const {
  return c.equal(label, "the shape of padding", paddingShape, {std::ssize(sizes), 2}) &&
         checkAmounts(c, input, low, high, interior());
}

Shape Window::positions(Ints input) const {
  Shape counts = paddedShape(input, low, high, interior());
  for (auto [size, window, stride, dilation] : llvm::zip(counts, sizes, strides, dilations))
    size = size <= 0 ? 0 : ttir::windowCount(size, window, stride, dilation);
  return counts;
}

Shape Window::interior() const {
  return llvm::map_to_vector(baseDilations, [](int64_t dilation) { return dilation - 1; });
}

bool Window::ignores(int64_t dim) const {
  return sizes[dim] == 1 && strides[dim] == 1 && baseDilations[dim] == 1 && low[dim] == 0 &&
         high[dim] == 0;
}

bool Window::padsEdgesOnly() const {
  return llvm::all_of(baseDilations, [](int64_t dilation) { return dilation == 1; }) &&
         llvm::all_of(join({low, high}), [](int64_t amount) { return amount >= 0; });
}

Value Window::slide(Lowering &b, Value input, Value filler) const {
  return b.windows(b.padInterior(input, low, high, interior(), filler), sizes, strides, dilations);
}

} // namespace tenon::stablehlo
