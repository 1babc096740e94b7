#include "compiler/frontends/stablehlo/Window.h"

using namespace mlir;

namespace tenon::stablehlo {

bool checkAmounts(Checker &c, const Shape &input, const Shape &low, const Shape &high,
                  Ints interior) {
  constexpr int64_t limit = int64_t{1} << 56;
  auto isModest = [](Size amount) { return possibly(-limit < amount) && possibly(amount < limit); };
  auto spreads = [](Size size, int64_t gap) {
    return !size.isStatic() || surely(size <= 1) || surely(gap < limit / size);
  };
  return c.require(
      "", llvm::all_of(join({low, high}), isModest) && llvm::equal(input, interior, spreads),
      "the padding or dilation is too large");
}

Shape paddedShape(const Shape &input, const Shape &low, const Shape &high, Ints interior) {
  Shape shape;
  for (auto [size, before, after, gap] : llvm::zip(input, low, high, interior))
    shape.push_back(before + size + max(size - 1, 0) * gap + after);
  return shape;
}

void setPadding(NamedAttrList &attributes, RankedTensorType type, const Shape &amounts) {
  MLIRContext *context = type.getContext();
  setSizes(attributes, context, "padding", amounts);
  ArrayRef<int64_t> values = cast<DenseI64ArrayAttr>(attributes.get("padding"));
  attributes.set("padding",
                 DenseIntElementsAttr::get(type.clone(IntegerType::get(context, 64)), values));
}

Window::Window(Operation *op, const Shape &sizes, OptionalInts strides,
               DenseIntElementsAttr padding, OptionalInts baseDilations, OptionalInts dilations)
    : sizes(sizes), low(sizes.size(), 0), high(low), paddingShape{std::ssize(sizes), 2} {
  // Exporters write an empty list, too, for one that they leave out.
  auto orOnes = [&](OptionalInts given) {
    return given && !given->empty() ? Dims(*given) : Dims(sizes.size(), 1);
  };
  this->strides = orOnes(strides);
  this->baseDilations = orOnes(baseDilations);
  this->dilations = orOnes(dilations);
  if (!padding || padding.empty())
    return;
  Shape amounts =
      symbolicSizes(op, "padding").value_or(llvm::to_vector(padding.getValues<int64_t>()));
  if (padding.getType().getShape() == Ints(paddingShape))
    for (auto [index, amount] : llvm::enumerate(amounts)) {
      Shape &side = index % 2 == 0 ? low : high;
      side[index / 2] = amount;
    }
  paddingShape = Dims(padding.getType().getShape());
}

bool Window::checkPadding(Checker &c, StringRef label, const Shape &input) const {
  return c.equal(label, "the shape of padding", paddingShape, {std::ssize(sizes), 2}) &&
         checkAmounts(c, input, low, high, interior());
}

Shape Window::positions(const Shape &input) const {
  Shape counts = paddedShape(input, low, high, interior());
  for (auto [size, window, stride, dilation] : llvm::zip(counts, sizes, strides, dilations))
    size = surely(size <= 0) ? 0 : ttir::windowCount(max(size, 0), window, stride, dilation);
  return counts;
}

Shape Window::highFor(const Shape &input) const {
  Shape counts = high;
  for (auto [count, size] : llvm::zip(counts, paddedShape(input, low, high, interior())))
    count += max(size, 0) - size;
  return counts;
}

Dims Window::interior() const {
  return llvm::map_to_vector(baseDilations, [](int64_t dilation) { return dilation - 1; });
}

bool Window::ignores(int64_t dim) const {
  return sizes[dim] == 1 && strides[dim] == 1 && baseDilations[dim] == 1 && low[dim] == 0 &&
         high[dim] == 0;
}

bool Window::padsEdgesOnly() const {
  return llvm::all_of(baseDilations, [](int64_t dilation) { return dilation == 1; }) &&
         llvm::all_of(join({low, high}),
                      [](Size amount) { return amount.isStatic() && surely(amount >= 0); });
}

Value Window::slide(Lowering &b, Value input, Value filler) const {
  Value padded = b.padInterior(input, low, highFor(shapeOf(input)), interior(), filler);
  return b.windows(padded, sizes, strides, dilations);
}

} // namespace tenon::stablehlo
