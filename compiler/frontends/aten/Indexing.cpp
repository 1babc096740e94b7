// Gathers, scatters and searches. Their indices are checked by ops of their own.
#include "compiler/ttir/build/Indexing.h"
#include "compiler/frontends/aten/Rule.h"
#include "compiler/ttir/build/Order.h"

#include "llvm/ADT/StringSwitch.h"

using namespace mlir;
using namespace tenon::ttir;

namespace tenon::aten {
namespace {

Results indexSelect(const Call &op) {
  return atLeast1d(op.tensor("self")).take(op.integer("dim"), op.tensor("index"));
}

Results embedding(const Call &op) { return op.tensor("weight").take(0, op.tensor("indices")); }

/// A subscript such as `x[:, i, j]`.
struct Subscript {
  explicit Subscript(const Call &op) : x(op.tensor("self")) {
    for (auto [dim, index] : llvm::enumerate(op.tensors("indices"))) {
      if (!index)
        continue;
      need(info(index.element()).bits >= 32, "indices, since a mask selects an unknown number");
      Tensor own = index.toIndex();
      starts.push_back(where(own < 0, own + sizeLike(own, x.size(dim)), own));
      dims.push_back(dim);
    }
    need(!dims.empty(), "an index");
    rest = pick(x.shape(), otherDims(x.rank(), dims));

    for (Tensor start : starts) {
      shape = withRank(shape, std::max<int64_t>(shape.size(), start.rank()));
      for (auto [size, own] : llvm::zip(shape, withRank(start.shape(), shape.size())))
        size = size == 1 ? own : size;
    }
    for (Tensor &start : starts)
      start = expand(start, shape);

    // As in NumPy, adjacent indices put their dimensions where they stand, and others at the front.
    bool areAdjacent = dims.back() - dims.front() < std::ssize(dims);
    resultOrder = otherDims(shape.size() + rest.size(), {});
    auto afterIndices = resultOrder.begin() + shape.size();
    if (areAdjacent)
      std::rotate(resultOrder.begin(), afterIndices, afterIndices + dims.front());
  }

  /// Of one slice.
  Shape sliceShape() const {
    Shape sizes = x.shape();
    for (int64_t dim : dims)
      sizes[dim] = 1;
    return sizes;
  }

  Tensor x;
  /// The indices, which all have `shape`, and the dimensions of `x` that they are for.
  Tensors starts;
  Dims dims;
  Shape shape;
  /// The sizes of the dimensions that are not indexed.
  Shape rest;
  /// From [shape..., rest...] to what the subscript gives.
  Dims resultOrder;
};

Results index(const Call &op) {
  Subscript at(op);
  Tensor slices = at.x.gather(at.starts, at.dims, at.sliceShape());
  return slices.reshape(join({at.shape, at.rest})).permute(at.resultOrder);
}

Results indexPut(const Call &op) {
  Subscript at(op);
  Shape selected = pick(Shape(join({at.shape, at.rest})), at.resultOrder);
  Tensor values = op.as("values", op.element());
  while (values.rank() > std::ssize(selected))
    values = values.squeeze(0);
  Tensor updates = expand(values, selected).permute(inverseOrder(at.resultOrder));
  updates = updates.reshape(join({at.shape, at.sliceShape()}));
  if (op.flag("accumulate"))
    return widen(at.x).scatter(at.starts, at.dims, updates, Kind::Add);
  return at.x.scatter(at.starts, at.dims, updates);
}

Results gather(const Call &op) {
  return takeAlong(atLeast1d(op.tensor("self")), op.integer("dim"), atLeast1d(op.tensor("index")));
}

/// `source` may be larger than `index`, or a single value.
Tensor scatterAlong(const Call &op, Tensor x, Tensor source, std::optional<Kind> combiner) {
  Tensor index = atLeast1d(op.tensor("index"));
  if (sizeOf(index) == 0)
    return x;
  index.expectRank(x.rank());
  for (int64_t dim : llvm::seq(source.rank())) {
    need(index.size(dim) <= source.size(dim), "a source as large as its index");
    source = op.b.sliceDim(source, dim, 0, index.size(dim));
  }
  return putAlong(x, op.integer("dim"), index, source, combiner);
}

Kind combinerOf(StringRef reduction) {
  auto combiner = llvm::StringSwitch<std::optional<Kind>>(reduction)
                      .Cases({"add", "sum", "mean"}, Kind::Add)
                      .Cases({"multiply", "prod"}, Kind::Multiply)
                      .Case("amax", Kind::Maximum)
                      .Case("amin", Kind::Minimum)
                      .Default(std::nullopt);
  need(combiner.has_value(), "a known reduction, not `", reduction, "`");
  return *combiner;
}

Results scatter(const Call &op) {
  Tensor x = atLeast1d(op.tensor("self"));
  Tensor source = op.as(op.has("src") ? "src" : "value", x.element());
  if (!op.has("reduce"))
    return scatterAlong(op, x, source, std::nullopt);
  return scatterAlong(op, widen(x), source, combinerOf(op.text("reduce")));
}

Results scatterAdd(const Call &op) {
  return scatterAlong(op, widen(atLeast1d(op.tensor("self"))), op.tensor("src"), Kind::Add);
}

Results scatterReduce(const Call &op) {
  Tensor x = widen(atLeast1d(op.tensor("self")));
  Kind combiner = combinerOf(op.text("reduce"));
  bool includesSelf = op.flag("include_self");
  if (!includesSelf)
    x = scatterAlong(op, x, scalarLike(x, identityBits(combiner, x.element())), std::nullopt);
  Tensor totals = scatterAlong(op, x, op.tensor("src"), combiner);
  if (op.text("reduce") != "mean")
    return totals;

  Tensor counts = scalarLike(x, includesSelf).broadcastTo(x.shape());
  counts = maximum(scatterAlong(op, counts, scalarLike(x, 1), Kind::Add), 1);
  if (!x.element().isInteger())
    return totals / counts;
  return totals / counts - (fmod(totals, counts) < 0).to(x.element());
}

Results maskedScatter(const Call &op) {
  Tensor x = expand(op.tensor("self"), op.shape()), source = op.tensor("source");
  if (sizeOf(source) == 0)
    return x;
  Tensor mask = expand(op.tensor("mask"), op.shape());
  Tensor taken = runningTotal(Kind::Add, mask.flatten().toIndex(), 0);
  return where(mask, source.flatten().take(0, taken - 1).reshape(op.shape()), x);
}

/// How many of the sorted numbers come before each value. It is a binary search for all at once,
/// which finds one bit of that count in each step.
Tensor countBefore(const Call &op, Tensor sorted, Tensor values, bool countsEqual) {
  ttir::Builder &b = op.b;
  Type i64 = b.builder.getI64Type();
  Tensor none = b.zeros(values.shape(), i64);
  if (sorted.size(-1) == 0)
    return none;
  Tensor length = b.size(sorted.size(-1), i64);
  auto goesOn = [&](ValueRange state) { return ttir::Builder::Values{Tensor(b, state[0]) > 0}; };
  auto halve = [&](ValueRange state) {
    Tensor bit(b, state[0]), count(b, state[1]);
    Tensor last = count + bit - 1;
    Tensor found = sorted.rank() == 1 ? sorted.take(0, last) : takeAlong(sorted, -1, last);
    Tensor isBefore = countsEqual ? ~(found > values) : ~(found >= values);
    return ttir::Builder::Values{bit >> 1, where(isBefore & (last < length), count + bit, count)};
  };
  Tensor highestBit = 1 << (63 - leadingZeros(maximum(length, 1)));
  return {b, b.whileLoop({highestBit, none}, goesOn, halve).back()};
}

Results searchSorted(const Call &op) {
  Type common = computeType(op.type("aten.common_type"));
  Tensor sorted = op.as(op.has("boundaries") ? "boundaries" : "sorted_sequence", common);
  if (op.has("sorter") && sizeOf(sorted) != 0)
    sorted = takeAlong(sorted, -1, op.tensor("sorter"));
  bool isRight = op.flag("right") || (op.has("side") && op.text("side") == "right");
  return countBefore(op, sorted, operand(op, "self", op.type("aten.common_type")), isRight);
}

} // namespace

Rules indexingRules() {
  return {
      {"index_select", indexSelect},
      {"embedding", embedding},
      {"index.Tensor _unsafe_index.Tensor", index},
      {"gather", gather},
      {"index_put _unsafe_index_put", indexPut},
      {"scatter.src scatter.value scatter.reduce scatter.value_reduce", scatter},
      {"scatter_add", scatterAdd},
      {"scatter_reduce.two", scatterReduce},
      {"masked_scatter", maskedScatter},
      {"searchsorted.Tensor searchsorted.Scalar bucketize.Tensor bucketize.Scalar", searchSorted},
  };
}

} // namespace tenon::aten
