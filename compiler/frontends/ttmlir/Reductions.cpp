// Reductions, sorts and products.
#include "compiler/frontends/ttmlir/Rule.h"

using namespace mlir;
using namespace tenon::ttir;

namespace tenon::ttmlir {
namespace {

/// The dimensions that the op reduces, ascending.
Dims dimsOf(const Source &op) {
  Tensor x = op.operand(0);
  Dims dims = op.ints("dim_arg", otherDims(x.rank(), {}));
  for (int64_t &dim : dims)
    dim = x.axis(dim);
  llvm::sort(dims);
  return dims;
}

/// Drops the reduced dimensions unless the op keeps them.
Tensor applyKeepDim(const Source &op, Tensor kept) {
  if (op.integer("keep_dim"))
    return kept;
  return kept.reshape(pick(kept.shape(), otherDims(kept.rank(), dimsOf(op))));
}

Results sum(const Source &op) {
  Tensor x = promote(op.operand(0), op.resultElement());
  return applyKeepDim(op, x.sum(dimsOf(op)));
}

Results mean(const Source &op) {
  return applyKeepDim(op, op.operand(0).atLeastF32().mean(dimsOf(op)));
}

Results all(const Source &op) { return applyKeepDim(op, op.operand(0).toBool().min(dimsOf(op))); }
Results any(const Source &op) { return applyKeepDim(op, op.operand(0).toBool().max(dimsOf(op))); }

/// The index of the first largest element, or of the first NaN. It counts through the reduced
/// dimensions in row-major order.
Results argmax(const Source &op) {
  Tensor x = op.operand(0);
  Dims dims = dimsOf(op), others = otherDims(x.rank(), dims);
  Shape kept = x.shape();
  for (int64_t dim : dims)
    kept[dim] = 1;
  Tensor moved = x.permute(join({others, dims}));
  Size length = pick(x.shape(), dims).product();
  Tensor rows = moved.reshape(join({pick(x.shape(), others), length}));
  Tensor isLargest = equal(rows, rows.max(-1)) | isNaN(rows);
  Tensor indices = rows.indicesAlong(-1);
  Tensor first = where(isLargest, indices, sizeLike(indices, length)).min(-1);
  return applyKeepDim(op, first.reshape(kept));
}

/// Each step doubles the run that every element has combined.
template <Kind combiner>
Results scan(const Source &op) {
  Tensor x = op.operand(0);
  x = info(op.resultElement()).isFloat() ? x.atLeastF32() : x.to(op.resultElement());
  int64_t dim = x.axis(op.integer("dim")), size = x.staticSize(dim);
  for (int64_t run = 1; run < size; run *= 2) {
    Tensor combined = elementwise(combiner, x.slice(dim, run, size), x.slice(dim, 0, size - run));
    x = op.b.concat({x.slice(dim, 0, run), combined}, dim);
  }
  return x;
}

/// The values and their indices. NaN counts as the largest.
Results sortWithIndices(Tensor x, int64_t dim, bool descending) {
  need(!info(x.element()).isComplex(), "real elements");
  ttir::Builder &b = x.builder();
  Tensor indices = x.indicesAlong(dim).broadcastTo(x.shape());
  auto goesFirst = [&](ValueRange pairs) {
    Tensor lhs(b, pairs[0]), rhs(b, pairs[1]);
    if (descending)
      std::swap(lhs, rhs);
    return ttir::Builder::Values{(lhs < rhs) | (isNaN(rhs) > isNaN(lhs))};
  };
  ttir::Builder::Values sorted = b.sort({x, indices}, x.axis(dim), goesFirst);
  return {Tensor(b, sorted[0]), Tensor(b, sorted[1])};
}

Results sort(const Source &op) {
  return sortWithIndices(op.operand(0), op.integer("dim", -1), op.integer("descending", 0));
}

Results topK(const Source &op) {
  int64_t dim = op.integer("dim", -1), k = op.integer("k");
  need(k >= 0, "a `k` of at least 0");
  Results results = sortWithIndices(op.operand(0), dim, op.integer("largest", 1));
  for (Tensor &result : results)
    result = result.slice(dim, 0, k);
  return results;
}

Results linear(const Source &op) {
  auto [lhs, rhs] = op.operands<2>();
  Tensor bias = op.optionalOperand(2);
  if (op.integer("transpose_a", 0) && lhs.rank() > 1)
    lhs = lhs.transpose(-1, -2);
  if (op.integer("transpose_b", 0) && rhs.rank() > 1)
    rhs = rhs.transpose(-1, -2);
  Type element = op.resultElement();
  if (!bias)
    return matmul(lhs, rhs, element);
  // The sums are not rounded until they have their bias.
  return matmul(lhs, rhs, info(element).isFloat() ? atLeastF32(element) : element) + bias;
}

} // namespace

Rules reductionRules() {
  return {
      {"sum", sum},
      {"mean", mean},
      {"reduce_and", all},
      {"reduce_or", any},
      {"argmax", argmax},
      {"cumsum", scan<Kind::Add>},
      {"cumprod", scan<Kind::Multiply>},
      {"sort", sort},
      {"topk", topK},
      {"matmul linear", linear},
  };
}

} // namespace tenon::ttmlir
