// Reductions, sorts, products and the normalisations that are made of them.
#include "compiler/frontends/ttmlir/Rule.h"

using namespace mlir;
using namespace tenon::ttir;

namespace tenon::ttmlir {
namespace {

using enum EltwiseOpType;

Shape dimsOf(S s) {
  Shape dims = s.ints("dim_arg", otherDims(s[0].rank(), {}));
  for (int64_t &dim : dims)
    dim = s[0].axis(dim);
  llvm::sort(dims);
  return dims;
}

/// Drops the reduced dimensions unless the op keeps them.
Array finish(S s, const Array &kept) {
  return s.integer("keep_dim")
             ? kept
             : kept.reshape(pick(kept.shape(), otherDims(kept.rank(), dimsOf(s))));
}

/// The position of the first largest element, or of the first NaN.
Array argmax(const Array &x, int64_t dim) {
  Array isBest = x.apply(Eq, x.reduce(Maximum, dim)) | x.isNaN(), positions = x.positions(dim);
  return positions.like(x.size(dim)).unless(isBest, positions).reduce(Minimum, dim);
}

Results argmaxOverDims(S s) {
  Shape dims = dimsOf(s), others = otherDims(s[0].rank(), dims), kept(s[0].shape());
  Array rows = s[0].permute(join({others, dims}));
  rows = rows.reshape(join({pick(kept, others), llvm::product_of(pick(kept, dims))}));
  for (int64_t dim : dims)
    kept[dim] = 1;
  return finish(s, argmax(rows, -1).reshape(kept));
}

/// Each step doubles the run that every element has combined.
Array scan(S s, Kind kind) {
  Array x = info(s.element()).isFloat() ? s[0].wide() : s[0].to(s.element());
  int64_t dim = x.axis(s.integer("dim")), size = x.size(dim);
  for (int64_t step = 1; step < size; step *= 2) {
    Array later = x.slice(dim, step, size).apply(kind, x.slice(dim, 0, size - step));
    x = {s.b, s.b.concat({x.slice(dim, 0, step), later}, dim)};
  }
  return x;
}

/// NaN counts as the largest.
Results sorted(S s, bool descending) {
  Array x = s[0];
  need(!info(x.element()).isComplex(), "real elements");
  int64_t dim = x.axis(s.integer("dim", -1));
  auto both = s.b.sort({x, x.positions(dim).broadcast(x.shape())}, dim, [&](ValueRange pairs) {
    Array low(s.b, pairs[descending]), high(s.b, pairs[!descending]);
    return ttir::Builder::Values{(low < high) | (high.isNaN() > low.isNaN())};
  });
  return {Array(s.b, both[0]), Array(s.b, both[1])};
}

Results topk(S s) {
  Results both = sorted(s, s.integer("largest", 1));
  need(s.integer("k") >= 0, "a `k` of at least 0");
  for (Array &each : both)
    each = each.slice(s.integer("dim", -1), 0, s.integer("k"));
  return both;
}

Results softmax(S s) {
  int64_t dim = s.integer("dimension");
  Array x = s[0].wide(), weights = (x - x.reduce(Maximum, dim)).apply(Exp);
  return weights / weights.reduce(Add, dim);
}

Results linear(S s) {
  auto operand = [&](int index, StringRef flag) {
    return s.integer(flag, 0) && s[index].rank() > 1 ? s[index].swap(-1, -2) : s[index];
  };
  std::optional<Array> bias = s.optional(2);
  Type sum =
      bias && info(s.element()).isFloat() ? s[0].to(s.element()).wide().element() : s.element();
  Array product = operand(0, "transpose_a").matmul(operand(1, "transpose_b"), sum);
  return bias ? product + *bias : product;
}

Array overDeviation(const Array &x, Ints dims, double epsilon) {
  return x * ((x * x).mean(dims) + epsilon).apply(Rsqrt);
}

Array affine(Array x, const std::optional<Array> &weight, const std::optional<Array> &bias) {
  x = weight ? x * *weight : x;
  return bias ? x + *bias : x;
}

Results normalizeRows(S s) {
  Shape shape = s.ints("normalized_shape"), all = otherDims(s[0].rank(), {});
  need(Ints(shape) == s[0].shape().take_back(shape.size()),
       "a `normalized_shape` that ends the input's");
  Array x = s[0].wide();
  Ints dims = Ints(all).take_back(shape.size());
  return affine(
      overDeviation(s.is("rms_norm") ? x : x - x.mean(dims), dims, s.number("epsilon", 1e-5)),
      s.optional(1), s.optional(2));
}

/// The mask, operand 1, only tells TT-NN where the groups lie in its tiles.
Results groupNorm(S s) {
  int64_t channel = s[0].axis(s.integer("channel_dim", 3)), groups = s.integer("num_groups");
  need(groups > 0 && channel > 0, "groups, and a batch before the channels");
  Array x = s[0].wide().split(channel, {groups, s[0].size(channel) / groups});
  Shape dims = otherDims(x.rank(), {0, channel});
  x = overDeviation(x - x.mean(dims), dims, s.number("epsilon", 1e-12)).reshape(s[0].shape());
  auto parameter = [&](unsigned place) {
    return s.optional(place) ? std::optional(s.optional(place)->along(x, channel)) : std::nullopt;
  };
  return affine(x, parameter(2), parameter(3));
}

Results batchNorm(S s) {
  Array x = s[0].wide();
  int64_t channel = x.axis(s.integer("dimension"));
  auto parameter = [&](int index) { return s[index].wide().along(x, channel); };
  auto normalized = [&](const Array &mean, const Array &variance) {
    return (x - mean) * (parameter(1) / (variance + s.number("epsilon")).apply(Sqrt)) +
           parameter(2);
  };
  if (s.is("batch_norm_inference"))
    return normalized(parameter(3), parameter(4));
  Shape dims = otherDims(x.rank(), channel);
  Array mean = x.mean(dims), variance = ((x - mean) * (x - mean)).mean(dims);
  double momentum = s.number("momentum");
  auto updated = [&](int running, const Array &ofBatch) {
    return (ofBatch * momentum + parameter(running) * (1 - momentum)).reshape(s[running].shape());
  };
  return {normalized(mean, variance), updated(3, mean), updated(4, variance)};
}

} // namespace

Rules reductionRules() {
  return {
      {"sum", IS(finish(s, s[0].promoted(s.element()).reduce(Add, dimsOf(s))))},
      {"mean", IS(finish(s, s[0].mean(dimsOf(s))))},
      {"reduce_and", IS(finish(s, s[0].truth().reduce(Minimum, dimsOf(s))))},
      {"reduce_or", IS(finish(s, s[0].truth().reduce(Maximum, dimsOf(s))))},
      {"argmax", argmaxOverDims},
      {"cumsum", IS(scan(s, Add))},
      {"cumprod", IS(scan(s, Multiply))},
      {"sort", IS(sorted(s, s.integer("descending", 0)))},
      {"topk", topk},
      {"softmax", softmax},
      {"matmul linear", linear},
      {"layer_norm rms_norm", normalizeRows},
      {"group_norm", groupNorm},
      {"batch_norm_inference batch_norm_training", batchNorm},
  };
}

} // namespace tenon::ttmlir
