// Reductions, running totals and sorts.
#include "compiler/frontends/aten/Rule.h"
#include "compiler/ttir/build/Functions.h"
#include "compiler/ttir/build/Order.h"

using namespace mlir;
using namespace tenon::ttir;

namespace tenon::aten {
namespace {

Tensor inputOf(const Call &op) { return atLeast1d(op.tensor("self")); }
/// PyTorch converts the input to the result's type before it adds anything.
Tensor termsOf(const Call &op) { return widen(convert(inputOf(op), op.element())); }

/// No `dim`, or an empty list, means all of them.
Dims dimsOf(const Call &op) {
  Tensor x = inputOf(op);
  Dims dims = op.has("dim") ? op.ints("dim") : Dims();
  if (dims.empty())
    return otherDims(x.rank(), {});
  return llvm::map_to_vector(dims, [&](int64_t dim) { return x.axis(dim); });
}

template <Kind combiner>
Results reduction(const Call &op) {
  return termsOf(op).reduce(combiner, dimsOf(op));
}

/// For `any` and `all`, an empty list means no dimensions.
template <Kind combiner>
Results logical(const Call &op) {
  Tensor truths = convert(inputOf(op), op.b.builder.getI1Type());
  return op.has("dim") && op.ints("dim").empty() ? truths : truths.reduce(combiner, dimsOf(op));
}

/// The input is not rounded to a 16-bit result's type.
Results mean(const Call &op) {
  return convert(inputOf(op), computeType(op.element())).mean(dimsOf(op));
}

Results varianceAndMean(const Call &op) {
  Tensor x = widen(inputOf(op));
  Dims dims = dimsOf(op);
  Tensor mean = x.mean(dims), centered = x - mean;
  Tensor squares = (centered * conjugate(centered)).sum(dims);
  squares = info(x.element()).isComplex() ? real(squares) : squares;
  Tensor correction =
      op.has("correction") ? op.as("correction", squares.element()) : scalarLike(squares, 1);
  Tensor count = sizeLike(squares, pick(x.shape(), dims).product());
  return {squares / maximum(count - correction, 0), mean};
}

template <Kind combiner>
Results placeOfExtreme(const Call &op) {
  Dims dims = dimsOf(op);
  llvm::sort(dims);
  return firstExtreme(combiner, widen(inputOf(op)), dims);
}

template <Kind combiner>
Results extremeAndPlace(const Call &op) {
  return {reduction<combiner>(op).front(), placeOfExtreme<combiner>(op).front()};
}

template <Kind combiner>
Results running(const Call &op) {
  return runningTotal(combiner, termsOf(op), op.integer("dim"));
}

/// Of equal elements the last counts, and so does the last NaN.
template <Kind beats>
Results runningExtreme(const Call &op) {
  Tensor x = inputOf(op);
  int64_t dim = op.integer("dim");
  Tensor places = x.indicesAlong(dim).broadcastTo(x.shape());
  return scan({x, places}, dim, [](const Tensors &earlier, const Tensors &later) -> Tensors {
    Tensor takesLater = elementwise(beats, later[0], earlier[0]) | isNaN(later[0]);
    return {where(takesLater, later[0], earlier[0]), where(takesLater, later[1], earlier[1])};
  });
}

Results runningLogSumExp(const Call &op) {
  return scan({termsOf(op)}, op.integer("dim"), [](const Tensors &earlier, const Tensors &later) {
    Tensor larger = maximum(earlier[0], later[0]), smaller = minimum(earlier[0], later[0]);
    Tensor areOneInfinity = equal(larger, smaller) & ~isFinite(larger);
    return Tensors{where(areOneInfinity, larger, larger + log1p(exp(smaller - larger)))};
  });
}

Results sort(const Call &op) {
  auto [values, indices] = sortWithIndices(inputOf(op), op.integer("dim"), op.flag("descending"));
  return {values, indices};
}

Results topK(const Call &op) {
  int64_t dim = op.integer("dim");
  auto [values, indices] = sortWithIndices(inputOf(op), dim, op.flag("largest"));
  return {values.slice(dim, 0, op.size("k")), indices.slice(dim, 0, op.size("k"))};
}

/// The exclusive or of all elements, each as 64 bits.
Results hash(const Call &op) {
  need(op.integer("mode") == 0, "the mode 0");
  ttir::Builder &b = op.b;
  Tensor x = inputOf(op);
  Type u64 = b.unsignedType(64);
  Tensor bits = x.element().isInteger() ? x.to(u64) : x.to(b.builder.getF64Type()).bitcast(u64);
  auto combine = [&](ValueRange pair) {
    return ttir::Builder::Values{Tensor(b, pair[0]) ^ Tensor(b, pair[1])};
  };
  Dims dims = otherDims(x.rank(), otherDims(x.rank(), dimsOf(op)));
  return Tensor(b, b.reduce(bits, scalarLike(bits, 0), dims, combine).front());
}

} // namespace

Rules reductionRules() {
  return {
      {"sum sum.dim_IntList", reduction<Kind::Add>},
      {"prod prod.dim_int", reduction<Kind::Multiply>},
      {"amax max", reduction<Kind::Maximum>},
      {"amin min", reduction<Kind::Minimum>},
      {"any any.dim any.dims", logical<Kind::Maximum>},
      {"all all.dim all.dims", logical<Kind::Minimum>},
      {"mean mean.dim", mean},
      {"var.correction", [](const Call &op) -> Results { return varianceAndMean(op).front(); }},
      {"var_mean.correction", varianceAndMean},
      {"argmax", placeOfExtreme<Kind::Maximum>},
      {"argmin", placeOfExtreme<Kind::Minimum>},
      {"max.dim", extremeAndPlace<Kind::Maximum>},
      {"min.dim", extremeAndPlace<Kind::Minimum>},
      {"hash_tensor", hash},
      {"cumsum", running<Kind::Add>},
      {"cumprod", running<Kind::Multiply>},
      {"cummax", runningExtreme<Kind::Ge>},
      {"cummin", runningExtreme<Kind::Le>},
      {"logcumsumexp _logcumsumexp", runningLogSumExp},
      {"sort sort.stable", sort},
      {"topk", topK},
  };
}

} // namespace tenon::aten
