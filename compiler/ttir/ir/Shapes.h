// The shape of each op's result, for the builder and the verifiers alike.
#pragma once

#include "compiler/support/Types.h"

namespace tenon::ttir {

using Ints = llvm::ArrayRef<int64_t>;

/// `values[indices[0]], values[indices[1]]...`
Shape pick(Ints values, Ints indices);
/// The lists, one after another.
Shape join(std::initializer_list<Ints> lists);
/// The dimensions below `rank` that are not among `dims`.
Shape otherDims(int64_t rank, Ints dims);
/// `shape` with ones in front, up to `rank`.
Shape withRank(Ints shape, int64_t rank);

/// The shape that all of `tensors` broadcast to, if there is one.
std::optional<Shape> broadcastShape(mlir::ValueRange tensors);
Shape sliceShape(Ints begins, Ints ends, Ints steps);
/// How many times a window fits in `size`.
int64_t windowCount(int64_t size, int64_t window, int64_t stride, int64_t dilation);
Shape windowsShape(Ints input, Ints sizes, Ints strides, Ints dilations);
/// `padding` holds a low and a high count for each dimension.
Shape padShape(Ints input, Ints padding);
Shape concatShape(mlir::ValueRange inputs, int64_t dim);
Shape gatherShape(mlir::ValueRange starts, Ints sizes);
Shape dotShape(Ints lhs, Ints rhs, Ints lhsBatch, Ints lhsContract, Ints rhsBatch,
               Ints rhsContract);

} // namespace tenon::ttir
