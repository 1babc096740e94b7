// Ops that cut dimensions, or pad them.
#include "compiler/frontends/onnx/rules/Common.h"
#include "compiler/support/Limits.h"

using namespace mlir;
using namespace tenon::ttir;

namespace tenon::onnx {
namespace {

/// No tensor is this long. Exporters write the largest i64 for "to the end", which would overflow.
constexpr int64_t far = int64_t{1} << maxElementsLog2;

Size bounded(Size index) {
  return index.isStatic() ? std::clamp(index.staticValue(), -far, far) : index;
}

/// `x[begin:end:step]`, for bounds that depend on values.
Tensor sliceAtRunTime(Converter &b, Tensor x, int64_t dim, Tensor begin, Tensor end, int64_t step) {
  Tensor length = b.number(x.size(dim));
  // Backwards, the bounds lie from -1 to the last element.
  double first = step > 0 ? 0 : -1;
  auto inside = [&](Tensor index) {
    return clip(where(index < 0, index + length, index), first, length + first);
  };
  begin = inside(maximum(begin, -length));
  Tensor stride = b.number(step);
  Tensor steps = (inside(end) - begin + stride - sign(stride)) / stride;
  Size count = b.countIn(maximum(steps, 0), x.size(dim));
  if (step != 1)
    return take(b, x, dim, begin + b.upTo(count) * stride);
  Shape sizes = x.shape();
  sizes[dim] = count;
  return x.gather(begin, dim, sizes);
}

Results slice(const Node &node) {
  Converter &b = node.b;
  Tensor x = node.input(0);
  Tensor begins = node.has("starts") ? b.numbers(node.ints("starts")) : node.input(1);
  Tensor ends = node.has("ends") ? b.numbers(node.ints("ends")) : node.input(2);
  int64_t count = begins.expectRank(1).staticSize(0);
  need(count <= x.rank() && ends.shape() == begins.shape(), "a start and an end for each axis");
  Dims axes = node.intsOrInput("axes", 3);
  axes = axes.empty() ? otherDims(count, {}) : axesOf(x.rank(), axes);
  Dims steps = node.optionalInput(4) ? b.intsIn(node.input(4)) : Dims(count, 1);
  need(std::ssize(axes) == count && std::ssize(steps) == count,
       "an axis and a step for each start");

  for (int64_t number : llvm::seq(count)) {
    auto own = [&](Tensor all) { return all.slice(0, number, number + 1).reshape({}).toIndex(); };
    Tensor begin = own(begins), end = own(ends);
    int64_t dim = axes[number], step = std::clamp(steps[number], -far, far);
    need(step != 0, "a step other than 0");
    std::optional<Shape> from = b.formulasIn(begin), to = b.formulasIn(end);
    // Unlike in Python, a start before the first element is that element, also backwards.
    if (from && step < 0)
      from->front() = max(bounded(from->front()), -x.size(dim));
    x = from && to ? x.slice(dim, bounded(from->front()), bounded(to->front()), step)
                   : sliceAtRunTime(b, x, dim, begin, end, step);
  }
  return x;
}

Results split(const Node &node) {
  Tensor x = node.input(0);
  int64_t dim = x.axis(node.integer("axis", 0)), count = node.outputCount();
  need(count > 0 && node.integer("num_outputs", count) == count, "as many outputs as parts");
  Shape sizes = node.optionalInput(1) ? node.b.sizesIn(node.input(1)) : Shape(node.ints("split"));
  if (sizes.empty()) {
    sizes.assign(count,
                 node.has("num_outputs") ? ceilDiv(x.size(dim), count) : x.size(dim) / count);
    if (node.has("num_outputs"))
      sizes.back() = x.size(dim) - sizes.front() * (count - 1);
  }
  need(std::ssize(sizes) == count, "a size for each of its ", count, " outputs, not ", sizes);
  Size total = 0;
  for (Size size : sizes) {
    need(size >= 0, "sizes that are not negative, not ", sizes);
    total += size;
  }
  need(demandEqual(total, x.size(dim)), "sizes that add up to ", x.size(dim), ", not ", sizes);

  Tensors parts;
  Size begin = 0;
  for (Size size : sizes) {
    parts.push_back(node.b.sliceDim(x, dim, begin, begin + size));
    begin += size;
  }
  return parts;
}

/// Pads with the input's own elements.
Tensor extend(Converter &b, Tensor x, int64_t dim, Size before, Size after, StringRef mode) {
  x = padDim(x, dim, min(before, 0), min(after, 0));
  before = max(before, 0);
  after = max(after, 0);
  if (before == 0 && after == 0)
    return x;
  Size length = x.size(dim);
  Tensor places = b.upTo(before + length + after) - b.number(before);
  if (mode == "wrap")
    places = floorRemainder(places, b.number(length));
  if (mode == "reflect") {
    Tensor last = b.number(length - 1);
    places = last - abs(last - fmod(abs(places), maximum(last * 2, 1)));
  }
  // `take` clamps, which is what the mode `edge` asks for.
  return x.take(dim, places);
}

Results pad(const Node &node) {
  Converter &b = node.b;
  Tensor x = node.input(0);
  StringRef mode = node.choice("mode", {"constant", "reflect", "edge", "wrap"});
  Shape counts = node.has("pads") ? Shape(node.ints("pads")) : b.sizesIn(node.input(1));
  Dims axes = node.optionalInput(3) ? axesOf(x.rank(), b.intsIn(node.input(3))) : dimsFrom(x, 0);
  need(counts.size() == 2 * axes.size(), "two counts for each of ", axes.size(), " axes");
  Tensor filler = node.optionalInput(2) && sizeOf(node.input(2)) != 0
                      ? node.scalarInput(2).to(x.element())
                      : scalarLike(x, node.real("value", 0));

  Shape low(x.rank(), 0), high = low;
  for (auto [number, dim] : llvm::enumerate(axes)) {
    low[dim] = bounded(counts[number]);
    high[dim] = bounded(counts[axes.size() + number]);
    need(low[dim] + x.size(dim) + high[dim] >= 0, "less to be cut off");
    if (mode != "constant")
      x = extend(b, x, dim, low[dim], high[dim], mode);
  }
  return mode == "constant" ? b.pad(x, low, high, filler) : x;
}

Results centerCropPad(const Node &node) {
  Tensor x = node.input(0);
  Dims axes = node.has("axes") ? axesOf(x.rank(), node.ints("axes")) : dimsFrom(x, 0);
  Shape sizes = node.b.sizesIn(node.input(1));
  need(sizes.size() == axes.size(), "a size for each axis");
  for (auto [dim, size] : llvm::zip(axes, sizes)) {
    Size growth = bounded(size) - x.size(dim);
    // The odd element goes to the end, whether it is added or removed.
    Size before = select(growth >= 0, growth / 2, -(-growth / 2));
    x = padDim(x, dim, before, growth - before);
  }
  return x;
}

} // namespace

Rules sliceRules() {
  return {{"Slice", slice}, {"Split", split}, {"Pad", pad}, {"CenterCropPad", centerCropPad}};
}

} // namespace tenon::onnx
