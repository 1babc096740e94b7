// Reductions, argmax and pooling.
#include "compiler/frontends/tosa/Converter.h"
#include "compiler/ttir/build/Pooling.h"

using namespace mlir;

namespace tenon::tosa {
namespace {

using enum fb::EltwiseOpType;

/// The maximum or minimum that `reduce` takes. With `ignoreNaN` it is NaN only if all its elements
/// are.
Tensor extremum(Kind kind, Tensor x, bool ignoreNaN, function_ref<Tensor(Kind, Tensor)> reduce) {
  if (!ignoreNaN)
    return reduce(kind, x);
  Tensor identity = scalarLike(x, ttir::identityBits(kind, x.element()));
  Tensor numbers = where(isNaN(x), identity, x);
  Tensor anyNumber = reduce(Maximum, equal(x, x));
  return where(anyNumber, reduce(kind, numbers), NAN);
}

template <class Op>
Tensor extremumAlongAxis(Converter &b, Op op, Kind kind) {
  Tensor x = b[op.getInput()];
  int64_t axis = op.getAxis();
  auto reduce = [&](Kind combiner, Tensor input) { return b.reduce(combiner, input, axis); };
  return extremum(kind, x, ignoresNaN(op, x), reduce).unsqueeze(axis);
}

template <class Op, Kind kind>
Lowered lowerExtremum(Converter &b, Op op) {
  return extremumAlongAxis(b, op, kind);
}

template <class Op, Kind kind>
Lowered lowerReduce(Converter &b, Op op) {
  Tensor x = b[op.getInput()];
  int64_t axis = op.getAxis();
  Tensor terms = x.element().isInteger() ? x : x.to(accumulatorFor(x.element()));
  return b.reduce(kind, terms, axis).to(x.element()).unsqueeze(axis);
}

Lowered lowerArgMax(Converter &b, ArgMaxOp op) {
  Tensor x = b[op.getInput()], best = extremumAlongAxis(b, op, Maximum);
  int64_t axis = op.getAxis();
  Tensor isBest = equal(x, best);
  if (!x.element().isInteger())
    isBest = isBest | (isNaN(x) & isNaN(best));
  Tensor index = b.iota(x.shape(), axis, b.builder.getI64Type());
  Tensor candidates = where(isBest, index, sizeLike(index, x.size(axis)));
  return b.reduce(Minimum, candidates, axis).to(b.stored(op));
}

template <class Op>
ttir::SlidingWindow poolWindow(Op op) {
  return windowOf(op.getKernel(), op.getStride(), /*dilation=*/{1, 1}, op.getPad());
}

Lowered lowerMaxPool(Converter &b, MaxPool2dOp op) {
  Tensor x = b[op.getInput()];
  ttir::SlidingWindow window = poolWindow(op);
  if (anyStrideMisses(b, x.shape(), window))
    return std::nullopt;
  return extremum(Maximum, x, ignoresNaN(op, x), [&](Kind, Tensor input) {
    return ttir::maxPool({.input = input, .window = window});
  });
}

Lowered lowerAvgPool(Converter &b, AvgPool2dOp op) {
  Tensor x = b[op.getInput()];
  ttir::PoolArguments pool{.input = x, .window = poolWindow(op)};
  if (anyStrideMisses(b, x.shape(), pool.window))
    return std::nullopt;
  if (!x.element().isInteger())
    return averagePool(pool, ttir::CountPadding::No).to(x.element());

  Type accumulator = accumulatorFor(x.element());
  pool.input = x.to(accumulator) - b.single(op.getInputZp()).to(accumulator);
  Tensor sums = sumPool(pool), count = poolCounts(pool, ttir::CountPadding::No);
  // The specification's `reciprocal_scale`: 1 / count is about multiplier / 2^(30 + bits).
  Tensor bits = 64 - leadingZeros(count - 1);
  Tensor multiplier = (((1 << 30) + 1) << bits) / count;
  Tensor mean = applyScale(sums, multiplier, bits + 30, /*doubleRound=*/false);
  return (mean + b.single(op.getOutputZp()).to(accumulator)).saturateTo(x.element());
}

} // namespace

void addReductionRules(Rules &rules) {
  rules.add(lowerReduce<ReduceAllOp, Minimum>, lowerReduce<ReduceAnyOp, Maximum>,
            lowerReduce<ReduceSumOp, Add>, lowerReduce<ReduceProductOp, Multiply>,
            lowerExtremum<ReduceMaxOp, Maximum>, lowerExtremum<ReduceMinOp, Minimum>, lowerArgMax,
            lowerMaxPool, lowerAvgPool);
}

} // namespace tenon::tosa
