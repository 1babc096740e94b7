// Reductions, sorts and products.
#include "compiler/frontends/ttmlir/Rule.h"
#include "compiler/ttir/build/Order.h"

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

template <Kind combiner>
Results reduce(const Source &op) {
  Tensor x = promote(op.operand(0), op.resultElement());
  return applyKeepDim(op, x.reduce(combiner, dimsOf(op)));
}

Results mean(const Source &op) {
  return applyKeepDim(op, op.operand(0).atLeastF32().mean(dimsOf(op)));
}

Results all(const Source &op) { return applyKeepDim(op, op.operand(0).toBool().min(dimsOf(op))); }
Results any(const Source &op) { return applyKeepDim(op, op.operand(0).toBool().max(dimsOf(op))); }

Results argmax(const Source &op) {
  return applyKeepDim(op, firstExtreme(Kind::Maximum, op.operand(0), dimsOf(op)));
}

template <Kind combiner>
Results running(const Source &op) {
  Tensor x = op.operand(0);
  x = info(op.resultElement()).isFloat() ? x.atLeastF32() : x.to(op.resultElement());
  return runningTotal(combiner, x, op.integer("dim"));
}

Results sort(const Source &op) {
  bool descending = op.integer("descending", 0);
  auto [values, indices] = sortWithIndices(op.operand(0), op.integer("dim", -1), descending);
  return {values, indices};
}

Results topK(const Source &op) {
  int64_t dim = op.integer("dim", -1), k = op.integer("k");
  need(k >= 0, "a `k` of at least 0");
  auto [values, indices] = sortWithIndices(op.operand(0), dim, op.integer("largest", 1));
  return {values.slice(dim, 0, k), indices.slice(dim, 0, k)};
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
      {"sum", reduce<Kind::Add>},
      {"prod", reduce<Kind::Multiply>},
      {"max", reduce<Kind::Maximum>},
      {"min", reduce<Kind::Minimum>},
      {"mean", mean},
      {"reduce_and", all},
      {"reduce_or", any},
      {"argmax", argmax},
      {"cumsum", running<Kind::Add>},
      {"cumprod", running<Kind::Multiply>},
      {"sort", sort},
      {"topk", topK},
      {"matmul linear", linear},
  };
}

} // namespace tenon::ttmlir
