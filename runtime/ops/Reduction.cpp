#include "runtime/ops/Reduction.h"

#include "runtime/ops/Arithmetic.h"

namespace tenon::runtime {
namespace {

template <class Wide>
struct Combiner {
  Wide (*combine)(Wide, Wide);
  Wide identity;
};

template <class Wide>
Combiner<Wide> combinerOf(fb::EltwiseOpType kind, ElementType type) {
  switch (kind) {
  case fb::EltwiseOpType::Add:
    return {[](Wide x, Wide y) { return add(x, y); }, 0};
  case fb::EltwiseOpType::Multiply:
    return {[](Wide x, Wide y) { return multiply(x, y); }, 1};
  case fb::EltwiseOpType::Maximum:
    return {maximum, rangeOf<Wide>(type).first};
  case fb::EltwiseOpType::Minimum:
    return {minimum, rangeOf<Wide>(type).second};
  default:
    fail("the combiner is not add, multiply, maximum or minimum");
  }
}

} // namespace

fb::Scalar identityOf(fb::EltwiseOpType combiner, ElementType type) {
  return withWideType(type, [&]<class Wide>(Wide) {
    Wide identity = combinerOf<Wide>(combiner, type).identity;
    fb::Scalar element;
    narrow(&identity, 1, type, &element);
    return element;
  });
}

Routine prepareFold(fb::EltwiseOpType kind, ElementType type, const Loops &kept,
                    const Loops &folded) {
  Loops outer = merged(folded);
  Loop row = popInner(outer);
  return withWideType(type, [&]<class Wide>(Wide) -> Routine {
    Combiner<Wide> combiner = combinerOf<Wide>(kind, type);
    if (kind == fb::EltwiseOpType::Add && roundsEachStep(type, iterations(folded)))
      combiner.combine = [](Wide x, Wide y) -> Wide { return toSingle(add(x, y)); };
    return [=](void *const *buffers) {
      Chunk values;
      int64_t done = 0;
      forEach(kept, [&](Offsets first) {
        Wide result = combiner.identity;
        auto foldRow = [&](Offsets at) {
          for (int64_t start = 0; start < row.size; start += chunkSize) {
            int64_t count = std::min(chunkSize, row.size - start);
            widenStrided(type, elementAt(buffers[0], type, at[0] + start * row.strides[0]),
                         row.strides[0], count, &values);
            for (int64_t i = 0; i < count; ++i)
              result = combiner.combine(result, values.as<Wide>()[i]);
          }
        };
        forEach(outer, foldRow, first);
        narrow(&result, 1, type, elementAt(buffers[1], type, done++));
      });
    };
  });
}

Routine prepare(const fb::ReductionOp &op, const Signature &signature) {
  signature.expect(1);
  signature.expectOneElementType();
  const TensorType &input = signature.inputs[0];
  Dims dims = readDims(op.dims()), strides = denseStrides(input.shape);
  Loops kept, folded;
  int64_t size = 1;
  for (int64_t dim : otherDims(input.rank(), dims)) {
    kept.push_back({input.shape[dim], {strides[dim]}});
    size *= input.shape[dim];
  }
  for (int64_t dim : dims)
    folded.push_back({input.shape[dim], {strides[dim]}});
  require(size == signature.output().size(), "the output has the wrong size");
  return prepareFold(op.combiner(), input.element, kept, folded);
}

} // namespace tenon::runtime
