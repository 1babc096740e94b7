// Formulas that follow the order of elements, along a dimension or by their values.
#pragma once

#include "compiler/ttir/build/Builder.h"

namespace tenon::ttir {

struct ValuesAndIndices {
  Tensor values, indices;
};

/// Keeps equal elements in order. NaN counts as the largest.
ValuesAndIndices sortWithIndices(Tensor x, int64_t dim, bool descending);

/// The index of the first NaN, or else of the first Maximum or Minimum. It counts through `dims`,
/// which are ascending and are kept with size 1, in row-major order.
Tensor firstExtreme(Kind combiner, Tensor x, Ints dims);

using Combine = llvm::function_ref<Tensors(const Tensors &earlier, const Tensors &later)>;

/// Combines each element of `inputs`, which have one shape, with all before it along `dim`.
/// `combine` is elementwise and associative.
Tensors scan(Tensors inputs, int64_t dim, Combine combine);
Tensor runningTotal(Kind combiner, Tensor x, int64_t dim);
/// The same by `scan`, for a target that has no kernel for it.
Tensor runningTotalInSteps(Kind combiner, Tensor x, int64_t dim);

} // namespace tenon::ttir
