#include "compiler/ttir/build/Taps.h"

using namespace mlir;

namespace tenon::ttir {
namespace {

/// `terms` have the result's elements along `dim`, and their taps along the next dimension.
Tensor weigh(Tensor terms, int64_t dim, const Taps &taps) {
  Shape after(terms.rank() - dim - 2, 1);
  auto beside = [&](Tensor table) { return table.reshape(join({table.shape(), after})); };
  if (taps.weights)
    terms = terms * beside(taps.weights).to(terms.element());
  return taps.isUsed ? where(beside(taps.isUsed), terms, 0) : terms;
}

} // namespace

Tensor resample(Tensor input, int64_t dim, const Taps &taps) {
  dim = input.axis(dim);
  Tensor terms = weigh(input.take(dim, taps.places), dim, taps);
  // A few additions fuse with the ops around them, where a reduction is a loop of its own.
  constexpr int64_t few = 4;
  Size count = terms.size(dim + 1);
  if (!count.isStatic() || count.staticValue() > few)
    return terms.sum(dim + 1).squeeze(dim + 1);
  Tensor sum = terms.slice(dim + 1, 0, 1);
  for (int64_t tap = 1; tap < count.staticValue(); ++tap)
    sum = sum + terms.slice(dim + 1, tap, tap + 1);
  return sum.squeeze(dim + 1);
}

Tensor spread(Tensor gradient, int64_t dim, const Taps &taps, Size size) {
  Tensor rows = gradient.moveDim(dim, 0);
  Shape rest = rows.shape().drop_front();
  Tensor shares = weigh(rows.unsqueeze(1), 0, taps).broadcastTo(join({taps.places.shape(), rest}));
  Tensor zeros = rows.builder().zeros(join({size, rest}), rows.element());
  return zeros.scatter(taps.places, 0, shares.unsqueeze(2), Kind::Add).moveDim(0, dim);
}

Taps adaptiveTaps(Builder &b, Size input, Size output) {
  need(demand(input > 0) && demand(output > 0), "elements to pool");
  Tensor index = b.iota(output, 0, b.builder.getI64Type()).unsqueeze(1);
  Tensor from = sizeLike(index, input), to = sizeLike(index, output);
  Tensor begin = index * from / to, end = ((index + 1) * from + to - 1) / to;
  Size longest = exactQuotient(input, output).value_or(ceilDiv(input, output) + 1);
  Tensor places = begin + b.iota(longest, 0, index.element());
  return {.places = minimum(places, end - 1),
          .weights = 1 / (end - begin).to(b.builder.getF64Type()),
          .isUsed = places < end};
}

Tensor cubicKernel(Tensor offset, double slope) {
  Tensor x = abs(offset);
  Tensor near = ((slope + 2) * x - (slope + 3)) * x * x + 1;
  Tensor far = ((slope * x - 5 * slope) * x + 8 * slope) * x - 4 * slope;
  return where(x <= 1, near, where(x < 2, far, 0));
}

} // namespace tenon::ttir
