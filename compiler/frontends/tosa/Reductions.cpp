// Reductions, argmax and pooling.
#include "compiler/frontends/tosa/Converter.h"

using namespace mlir;

namespace tenon::tosa {
namespace {

using enum fb::EltwiseOpType;

/// A maximum or minimum by `fold`, which with `ignore` is NaN only if all of its elements are.
Term extreme(Converter &b, Kind kind, Term x, bool ignore, function_ref<Value(Kind, Value)> fold) {
  if (!ignore)
    return {b, fold(kind, x)};
  Term numbers = x.unless(x.isNaN(), x.withBits(ttir::identityBits(kind, elementOf(x))));
  Term anyNumber(b, fold(Maximum, x.equals(x)));
  return x.like(NAN).unless(anyNumber, Term(b, fold(kind, numbers)));
}

Shape collapsed(Value input, int64_t axis) {
  Shape shape(shapeOf(input));
  shape[axis] = 1;
  return shape;
}

template <class Op>
Term extremeAlongAxis(Converter &b, Op op, Kind kind) {
  Term x = b[op.getInput()];
  int64_t axis = op.getAxis();
  auto fold = [&](Kind combiner, Value input) { return b.reduce(combiner, input, axis); };
  return extreme(b, kind, x, ignoresNaN(op, x), fold).reshape(collapsed(x, axis));
}

template <class Op, Kind kind>
Lowered lowerExtreme(Converter &b, Op op) {
  return extremeAlongAxis(b, op, kind);
}

template <class Op, Kind kind>
Lowered lowerReduce(Converter &b, Op op) {
  Term x = b[op.getInput()];
  Type element = elementOf(x);
  int64_t axis = op.getAxis();
  Term total(b, b.reduce(kind, element.isInteger() ? x : x.to(accumulatorFor(element)), axis));
  return total.to(element).reshape(collapsed(x, axis));
}

Lowered lowerArgMax(Converter &b, ArgMaxOp op) {
  Term x = b[op.getInput()], best = extremeAlongAxis(b, op, Maximum);
  int64_t axis = op.getAxis();
  Term isBest = x.equals(best);
  if (!elementOf(x).isInteger())
    isBest = isBest | (x.isNaN() & best.isNaN());
  Term index(b, b.iota(shapeOf(x), axis, b.builder.getI64Type()));
  Value first = b.reduce(Minimum, index.like(shapeOf(x)[axis]).unless(isBest, index), axis);
  return b.cast(first, b.stored(op));
}

template <class Op>
bool stridesMiss(Converter &b, Op op) {
  return anyStrideMisses(b, shapeOf(b[op.getInput()]), op.getKernel(), op.getPad(), op.getStride(),
                         {1, 1});
}

template <class Op>
Shape pooledShape(Op op, Ints input) {
  Shape shape(input);
  for (int axis : {0, 1})
    shape[1 + axis] =
        ttir::windowCount(input[1 + axis] + op.getPad()[2 * axis] + op.getPad()[2 * axis + 1],
                          op.getKernel()[axis], op.getStride()[axis], 1);
  return shape;
}

Lowered lowerMaxPool(Converter &b, MaxPool2dOp op) {
  if (stridesMiss(b, op))
    return std::nullopt;
  Term x = b[op.getInput()];
  auto ints = [&](Ints values) { return b.builder.getDenseI64ArrayAttr(values); };
  return extreme(b, Maximum, x, ignoresNaN(op, x), [&](Kind, Value input) -> Value {
    return ttir::MaxPool2dOp::create(b.builder, b.location,
                                     typeOf(input).clone(pooledShape(op, shapeOf(x))), input,
                                     ints(op.getKernel()), ints(op.getStride()), ints({1, 1}),
                                     ints(ttir::pick(op.getPad(), {0, 2, 1, 3})), false);
  });
}

/// How many elements of each window lie inside the input, along one axis.
Term countInside(Converter &b, AvgPool2dOp op, Ints input, int axis) {
  Shape shape(4, 1);
  shape[1 + axis] = pooledShape(op, input)[1 + axis];
  Term position(b, b.iota(shape, 1 + axis, b.builder.getI64Type()));
  if (op.getPad()[2 * axis] == 0 && op.getPad()[2 * axis + 1] == 0)
    return position.like(op.getKernel()[axis]);
  Term start = position * op.getStride()[axis] - op.getPad()[2 * axis];
  return (start + op.getKernel()[axis]).apply(Minimum, input[1 + axis]) - start.apply(Maximum, 0.0);
}

Lowered lowerAvgPool(Converter &b, AvgPool2dOp op) {
  if (stridesMiss(b, op))
    return std::nullopt;
  Term x = b[op.getInput()];
  Type element = elementOf(x), accumulator = accumulatorFor(element);
  Ints pad = op.getPad();
  Term values = x.to(accumulator);
  if (element.isInteger())
    values = values - b.single(op.getInputZp()).to(accumulator);
  Value windows =
      b.windows(b.pad(values, {0, pad[0], pad[2], 0}, {0, pad[1], pad[3], 0}),
                join({1, op.getKernel(), 1}), join({1, op.getStride(), 1}), {1, 1, 1, 1});
  Term sums(b, b.reduce(Add, windows, {4, 5, 6, 7}));
  Term count = countInside(b, op, shapeOf(x), 0) * countInside(b, op, shapeOf(x), 1);
  if (!element.isInteger())
    return (sums / count.to(accumulator)).to(element);

  // The specification's `reciprocal_scale`.
  Term bits = count.like(64) - (count - 1).apply(LeadingZeros);
  Term mean = applyScale(b, sums, (count.like((1 << 30) + 1) << bits) / count, bits + 30, false);
  return (mean + b.single(op.getOutputZp()).to(accumulator)).saturate(element);
}

} // namespace

void addReductionRules(Rules &rules) {
  rules.add(lowerReduce<ReduceAllOp, Minimum>, lowerReduce<ReduceAnyOp, Maximum>,
            lowerReduce<ReduceSumOp, Add>, lowerReduce<ReduceProductOp, Multiply>,
            lowerExtreme<ReduceMaxOp, Maximum>, lowerExtreme<ReduceMinOp, Minimum>, lowerArgMax,
            lowerMaxPool, lowerAvgPool);
}

} // namespace tenon::tosa
