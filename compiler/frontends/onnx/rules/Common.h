// What the rules of several families share.
#pragma once

#include "compiler/frontends/onnx/Node.h"

namespace tenon::onnx {

inline bool isFloat(Tensor x) { return info(x.element()).isFloat(); }
/// A float of less than 32 bits as f32, so that a formula of several steps rounds to it once. An
/// f16 that an earlier node has computed is taken as it was before it was rounded, as ONNX Runtime
/// does.
Tensor widen(Tensor x);
/// Throws unless `x` has floats, which it widens.
Tensor floatsOf(Tensor x);

/// From [N, C, spatial...] to [N, spatial..., C].
inline Tensor channelsLast(Tensor x) { return x.moveDim(1, -1); }
inline Tensor channelsFirst(Tensor x) { return x.moveDim(-1, 1); }
/// From [batch, length, heads * size] to [batch, heads, length, size].
Tensor splitHeads(Tensor x, int64_t heads);
inline Tensor mergeHeads(Tensor x) { return x.transpose(1, 2).flatten(2, 3); }

/// `axes`, counted from the front. None may occur twice.
Dims axesOf(int64_t rank, Ints axes);
inline Dims dimsFrom(Tensor x, int64_t first) {
  return llvm::to_vector(llvm::seq(std::min(first, x.rank()), x.rank()));
}

/// Along a new dimension `dim`.
Tensor stack(llvm::ArrayRef<Tensor> tensors, int64_t dim);
/// Checks that they fit together.
Tensor concatenate(llvm::ArrayRef<Tensor> tensors, int64_t dim);
/// Pads one dimension, or cuts it where a count is negative.
Tensor padDim(Tensor x, int64_t dim, Size before, Size after, Tensor filler = {});

inline bool isComputed(Size size) { return !computedSymbolsOf(size).empty(); }
/// `x` with a `size` along `dim` that each call checks to be its own. Unlike `demandEqual`, this
/// takes any two formulas.
Tensor withSize(Tensor x, int64_t dim, Size size);

/// A gather or a scatter needs an element along `dim` even if it has no indices. This adds one to a
/// tensor that has none.
Tensor nonEmpty(Converter &b, Tensor x, int64_t dim);
inline Tensor take(Converter &b, Tensor x, int64_t dim, Tensor indices) {
  return nonEmpty(b, x, dim).take(dim, indices);
}
/// Checks that they lie in `[-size, size)`, and counts them from the front, as i64.
Tensor checkedIndices(Converter &b, Tensor indices, Size size);

/// The remainder of integers that has the divisor's sign.
Tensor floorRemainder(Tensor dividend, Tensor divisor);

/// `state = step(i, state)`, for each `i` below `count`.
Tensors repeat(Converter &b, Tensor count, llvm::ArrayRef<Tensor> state,
               llvm::function_ref<Tensors(Tensor number, const Tensors &state)> step);
/// Room for `count` tensors like `row`, and at least one.
Tensor emptyRows(Converter &b, Size count, const Shape &row, mlir::Type element);
inline Tensor putRow(Tensor rows, Tensor number, Tensor row) {
  return rows.scatter(number, 0, row.unsqueeze(0));
}

Tensors asTensors(Converter &b, mlir::ValueRange values);
inline ttir::Builder::Values asValues(llvm::ArrayRef<Tensor> tensors) {
  return {tensors.begin(), tensors.end()};
}

/// As ONNX's `Cast`. With `saturates`, a float of 8 bits that is out of range becomes the largest.
Tensor convert(Tensor x, mlir::Type element, bool saturates = true);

} // namespace tenon::onnx
