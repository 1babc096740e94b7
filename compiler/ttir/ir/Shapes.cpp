#include "compiler/ttir/ir/Shapes.h"

#include "mlir/IR/ValueRange.h"

#include "compiler/support/sizes/Symbols.h"

#include "llvm/Support/SaveAndRestore.h"

using namespace mlir;

namespace tenon::ttir {

Dims pick(Ints values, Ints indices) {
  Dims picked;
  for (int64_t index : indices)
    picked.push_back(values[index]);
  return picked;
}

Dims join(std::initializer_list<Ints> lists) {
  Dims joined;
  for (Ints list : lists)
    llvm::append_range(joined, list);
  return joined;
}

Dims otherDims(int64_t rank, Ints dims) {
  Dims others;
  for (int64_t dim = 0; dim < rank; ++dim)
    if (!llvm::is_contained(dims, dim))
      others.push_back(dim);
  return others;
}

Dims inverseOrder(Ints order) {
  Dims inverse(order.size());
  for (auto [place, dim] : llvm::enumerate(order))
    inverse[dim] = place;
  return inverse;
}

Shape withRank(const Shape &shape, int64_t rank) {
  return join({Shape(rank - shape.size(), 1), shape});
}

std::optional<Shape> broadcastShape(ValueRange tensors) {
  int64_t rank = 0;
  for (Value tensor : tensors)
    rank = std::max(rank, rankOf(tensor));
  Shape shape(rank, 1);
  for (Value tensor : tensors)
    for (auto [common, size] : llvm::zip(shape, withRank(shapeOf(tensor), rank))) {
      if (common == 1)
        common = size;
      else if (size != 1 && size != common)
        return std::nullopt;
    }
  return shape;
}

bool demandBroadcast(const Shape &lhs, const Shape &rhs) {
  auto isOpen = [](Size size) { return !size.isStatic() && !size.isUnknown(); };
  bool broadcasts = true;
  for (auto [left, right] : llvm::zip(llvm::reverse(lhs), llvm::reverse(rhs))) {
    if (left == right || left == 1 || right == 1)
      continue;
    broadcasts = false;
    if (!isOpen(left) && !isOpen(right))
      continue;
    Symbols &symbols = (isOpen(left) ? left : right).newestAtom().symbols;
    llvm::SaveAndRestore assuming(symbols.isAssuming, true);
    demandEqual(left, right);
  }
  return broadcasts;
}

bool demandBroadcast(ValueRange tensors) {
  bool broadcasts = true;
  for (auto [number, tensor] : llvm::enumerate(tensors))
    for (Value earlier : tensors.take_front(number))
      broadcasts &= demandBroadcast(shapeOf(earlier), shapeOf(tensor));
  return broadcasts;
}

bool demandConcatenable(ValueRange inputs, int64_t dim) {
  auto others = [&](Value input) { return pick(shapeOf(input), otherDims(rankOf(input), dim)); };
  return llvm::all_of(inputs, [&](Value input) {
    return rankOf(input) == rankOf(inputs.front()) &&
           demandEqual(others(input), others(inputs.front()));
  });
}

Shape fillInSize(Shape shape, Size elements) {
  if (Size *open = llvm::find(shape, -1); open != shape.end()) {
    *open = 1; // So that the product is that of the other sizes.
    *open = elements / shape.product();
  }
  return shape;
}

Shape sliceShape(const Shape &begins, const Shape &ends, Ints steps) {
  Shape shape;
  for (auto [begin, end, step] : llvm::zip(begins, ends, steps))
    shape.push_back(ceilDiv(end - begin, step));
  return shape;
}

Size windowCount(Size size, Size window, int64_t stride, int64_t dilation) {
  if (window == 0)
    return size / stride + 1;
  // Dividing first keeps an absurd dilation from overflowing.
  if (size == 0 || surely(window - 1 > (size - 1) / dilation))
    return 0;
  return max((size - 1 - (window - 1) * dilation) / stride + 1, 0);
}

Shape windowsShape(const Shape &input, const Shape &sizes, Ints strides, Ints dilations) {
  Shape counts;
  for (auto [size, window, stride, dilation] : llvm::zip(input, sizes, strides, dilations))
    counts.push_back(windowCount(size, window, stride, dilation));
  return join({counts, sizes});
}

Shape padShape(const Shape &input, const Shape &padding) {
  Shape shape(input);
  for (auto [index, count] : llvm::enumerate(padding))
    shape[index / 2] += count;
  return shape;
}

Shape concatShape(ValueRange inputs, int64_t dim) {
  Shape shape(shapeOf(inputs.front()));
  for (Value input : inputs.drop_front())
    shape[dim] += shapeOf(input)[dim];
  return shape;
}

Shape gatherShape(ValueRange starts, const Shape &sizes) {
  return join({starts.empty() ? Shape() : shapeOf(starts.front()), sizes});
}

Shape dotShape(const Shape &lhs, const Shape &rhs, Ints lhsBatch, Ints lhsContract, Ints rhsBatch,
               Ints rhsContract) {
  return join({pick(lhs, lhsBatch), pick(lhs, otherDims(lhs.size(), join({lhsBatch, lhsContract}))),
               pick(rhs, otherDims(rhs.size(), join({rhsBatch, rhsContract})))});
}

} // namespace tenon::ttir
