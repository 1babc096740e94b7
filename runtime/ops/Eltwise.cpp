#include "runtime/ops/Eltwise.h"

#include "base/Strided.h"

namespace tenon::runtime {
namespace {

ChunkFunction findFunction(EltwiseOpType kind) {
  for (EltwiseDefinitions family :
       {unaryOps, unaryCompositeOps, binaryOps, binaryCompositeOps, ternaryOps})
    for (const EltwiseDefinition &definition : family)
      if (definition.kind == kind)
        return definition.function;
  fail("the host library lacks ", info(kind).ttirName);
}

Loops broadcastLoops(const Signature &signature) {
  const Dims &shape = signature.output().shape;
  Loops loops(shape.size());
  for (size_t dim = 0; dim < shape.size(); ++dim)
    loops[dim].size = shape[dim];
  for (size_t i = 0; i < signature.inputs.size(); ++i) {
    Dims strides = broadcastStrides(signature.inputs[i].shape, shape);
    for (size_t dim = 0; dim < shape.size(); ++dim)
      loops[dim].strides[i] = strides[dim];
  }
  return merged(loops);
}

/// `where` and `bitcast_convert` move bits, which widening would not keep for every NaN.
/// `source` gives the input that an element comes from.
template <class Source>
Routine prepareMove(const Signature &signature, Source source) {
  size_t arity = signature.inputs.size(), size = info(signature.output().element).bytes();
  Loops outer = broadcastLoops(signature);
  Loop row = popInner(outer);
  return [=](void *const *buffers) {
    auto *result = static_cast<std::byte *>(buffers[arity]);
    withSize(size, [&](auto bytes) {
      forEach(outer, [&](Offsets at) {
        for (int64_t i = 0; i < row.size; ++i, result += bytes) {
          int k = source(static_cast<const uint8_t *>(buffers[0]), at[0] + i * row.strides[0]);
          std::memmove(result,
                       static_cast<std::byte *>(buffers[k]) + (at[k] + i * row.strides[k]) * bytes,
                       bytes);
        }
      });
    });
  };
}

} // namespace

Routine prepareEltwise(EltwiseOpType kind, const Signature &signature,
                       const std::vector<fb::Scalar> &parameters) {
  size_t arity = info(kind).arity;
  signature.expect(arity);
  ElementType type = signature.inputs.back().element, resultType = signature.output().element;
  if (!info(kind).accepts(type))
    fail(info(kind).ttirName, " does not take ", info(type).name);
  if (kind == EltwiseOpType::Where) {
    require(signature.inputs[0].element == ElementType::Bool, "the condition is not a bool");
    signature.expectOneElementType(1);
    return prepareMove(signature, [](const uint8_t *holds, int64_t i) { return holds[i] ? 1 : 2; });
  }
  if (kind == EltwiseOpType::BitcastConvert) {
    require(info(type).bits == info(resultType).bits, "the element widths differ");
    return prepareMove(signature, [](const uint8_t *, int64_t) { return 0; });
  }
  for (const TensorType &input : signature.inputs)
    require(input.element == type, "the element types differ");

  ChunkFunction function = findFunction(kind);
  Loops outer = broadcastLoops(signature);
  Loop row = popInner(outer);
  return [=](void *const *buffers) {
    std::array<Chunk, 3> operands;
    for (size_t i = 0; i < parameters.size(); ++i)
      widenStrided(type, &parameters[i], 0, chunkSize, &operands[arity + i]);
    int64_t done = 0;
    forEach(outer, [&](Offsets at) {
      for (int64_t start = 0; start < row.size; start += chunkSize) {
        int64_t count = std::min(chunkSize, row.size - start);
        for (size_t i = 0; i < arity; ++i)
          widenStrided(type, elementAt(buffers[i], type, at[i] + start * row.strides[i]),
                       row.strides[i], count, &operands[i]);
        function(type, operands.data(), count, resultType,
                 elementAt(buffers[arity], resultType, done));
        done += count;
      }
    });
  };
}

Routine prepare(const fb::EltwiseOp &op, const Signature &signature) {
  if (op.type() > EltwiseOpType::MAX)
    fail("elementwise op ", int(op.type()), " is unknown to this Tenon");
  if (op.type() != EltwiseOpType::Clamp)
    return prepareEltwise(op.type(), signature);
  const fb::ClampOpParams *bounds = op.params_as_ClampOpParams();
  require(bounds, "clamp has no bounds");
  return prepareEltwise(op.type(), signature, {*bounds->min(), *bounds->max()});
}

} // namespace tenon::runtime
