// The shape of each op's result, for the builder and the verifiers alike.
#pragma once

#include "compiler/support/Types.h"

namespace tenon::ttir {

using Ints = llvm::ArrayRef<int64_t>;

/// `values[indices[0]], values[indices[1]]...`
Dims pick(Ints values, Ints indices);
template <std::same_as<Shape> Sizes>
Shape pick(const Sizes &values, Ints indices) {
  return llvm::map_to_vector(indices, [&](int64_t index) { return values[index]; });
}
/// The lists, one after another.
Dims join(std::initializer_list<Ints> lists);
// As a template, this yields to the one above where no list has sizes.
template <class = void>
Shape join(std::initializer_list<Shape> lists) {
  Shape joined;
  for (const Shape &list : lists)
    joined.append(list);
  return joined;
}
/// The dimensions below `rank` that are not among `dims`.
Dims otherDims(int64_t rank, Ints dims);
/// The permutation that undoes `order`.
Dims inverseOrder(Ints order);
/// `shape` with ones in front, up to `rank`.
Shape withRank(const Shape &shape, int64_t rank);

/// The shape that all of `tensors` broadcast to, if there is one. A symbolic size does not stretch.
std::optional<Shape> broadcastShape(mlir::ValueRange tensors);
/// For a front end whose ops broadcast as NumPy's do: whether `lhs` and `rhs` can. A `?` is assumed
/// to be as large as the size that it meets, and not 1.
bool demandBroadcast(const Shape &lhs, const Shape &rhs);
bool demandBroadcast(mlir::ValueRange tensors);
/// Likewise, whether `inputs` differ only along `dim`.
bool demandConcatenable(mlir::ValueRange inputs, int64_t dim);
/// `shape`, in which one size may be -1 and then follows from the number of elements.
Shape fillInSize(Shape shape, Size elements);
Shape sliceShape(const Shape &begins, const Shape &ends, Ints steps);
/// How many times a window fits in `size`.
Size windowCount(Size size, Size window, int64_t stride, int64_t dilation);
Shape windowsShape(const Shape &input, const Shape &sizes, Ints strides, Ints dilations);
/// `padding` holds a low and a high count for each dimension.
Shape padShape(const Shape &input, const Shape &padding);
Shape concatShape(mlir::ValueRange inputs, int64_t dim);
Shape gatherShape(mlir::ValueRange starts, const Shape &sizes);
Shape dotShape(const Shape &lhs, const Shape &rhs, Ints lhsBatch, Ints lhsContract, Ints rhsBatch,
               Ints rhsContract);

} // namespace tenon::ttir
