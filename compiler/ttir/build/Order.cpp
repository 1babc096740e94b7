#include "compiler/ttir/build/Order.h"

#include "compiler/ttir/ir/RunningTotalOp.h"

using namespace mlir;

namespace tenon::ttir {
namespace {

/// Only the call knows how many steps there are, so they are a loop.
Tensors scanAnyLength(const Tensors &inputs, int64_t dim, Combine combine) {
  Builder &b = inputs.front().builder();
  Type i64 = b.builder.getI64Type();
  Size length = inputs.front().size(dim);
  Shape before(inputs.front().rank(), 0), after(before);
  before[dim] = length;

  auto goesOn = [&](ValueRange state) {
    return Builder::Values{Tensor(b, state.front()) < b.size(length, i64)};
  };
  auto doubleRun = [&](ValueRange state) {
    Tensor run(b, state.front());
    Tensors earlier, later;
    for (Value totals : state.drop_front()) {
      Value start = b.size(length, i64) - run;
      earlier.push_back(b.gatherSlices(b.pad(totals, before, after), start, dim, shapeOf(totals)));
      later.emplace_back(b, totals);
    }
    Tensor hasEarlier = later.front().indicesAlong(dim).toIndex() >= run;
    Builder::Values next{run * 2};
    for (auto [combined, own] : llvm::zip(combine(earlier, later), later))
      next.push_back(where(hasEarlier, combined, own));
    return next;
  };
  Builder::Values first{b.scalar(i64, 1)};
  llvm::append_range(first, inputs);
  Builder::Values last = b.whileLoop(first, goesOn, doubleRun);
  return llvm::map_to_vector(llvm::drop_begin(last),
                             [&](Value totals) { return Tensor(b, totals); });
}

} // namespace

ValuesAndIndices sortWithIndices(Tensor x, int64_t dim, bool descending) {
  need(!info(x.element()).isComplex(), "real elements");
  Builder &b = x.builder();
  Tensor indices = x.indicesAlong(dim).broadcastTo(x.shape());
  auto goesFirst = [&](ValueRange pairs) {
    Tensor lhs(b, pairs[0]), rhs(b, pairs[1]);
    if (descending)
      std::swap(lhs, rhs);
    return Builder::Values{(lhs < rhs) | (isNaN(rhs) > isNaN(lhs))};
  };
  Builder::Values sorted = b.sort({x, indices}, x.axis(dim), goesFirst);
  return {.values = Tensor(b, sorted[0]), .indices = Tensor(b, sorted[1])};
}

Tensor firstExtreme(Kind combiner, Tensor x, Ints dims) {
  Dims others = otherDims(x.rank(), dims);
  Shape kept = x.shape();
  for (int64_t dim : dims)
    kept[dim] = 1;
  Tensor moved = x.permute(join({others, dims}));
  Size length = pick(x.shape(), dims).product();
  Tensor rows = moved.reshape(join({pick(x.shape(), others), length}));
  Tensor isExtreme = equal(rows, rows.reduce(combiner, -1)) | isNaN(rows);
  Tensor indices = rows.indicesAlong(-1);
  return where(isExtreme, indices, sizeLike(indices, length)).min(-1).reshape(kept);
}

/// Each step doubles the run that every element has combined.
Tensors scan(Tensors inputs, int64_t dim, Combine combine) {
  dim = inputs.front().axis(dim);
  if (!inputs.front().size(dim).isStatic())
    return scanAnyLength(inputs, dim, combine);
  int64_t length = inputs.front().staticSize(dim);
  auto part = [&](int64_t begin, int64_t end) -> Tensors {
    return llvm::map_to_vector(inputs, [&](Tensor x) { return x.slice(dim, begin, end); });
  };
  for (int64_t run = 1; run < length; run *= 2) {
    Tensors combined = combine(part(0, length - run), part(run, length));
    for (auto [totals, rest] : llvm::zip(inputs, combined))
      totals = totals.builder().concat({totals.slice(dim, 0, run), rest}, dim);
  }
  return inputs;
}

Tensor runningTotal(Kind combiner, Tensor x, int64_t dim) {
  if (info(x.element()).isComplex())
    return runningTotalInSteps(combiner, x, dim);
  Builder &b = x.builder();
  return {b, RunningTotalOp::create(b.builder, b.location, x.getType(), x,
                                    StringRef(info(combiner).ttirName), x.axis(dim))};
}

Tensor runningTotalInSteps(Kind combiner, Tensor x, int64_t dim) {
  auto combine = [&](const Tensors &earlier, const Tensors &later) {
    return Tensors{elementwise(combiner, later.front(), earlier.front())};
  };
  return scan({x}, dim, combine).front();
}

} // namespace tenon::ttir
