#include "runtime/ops/Ops.h"

namespace tenon::runtime {

void Signature::expect(size_t inputCount, size_t outputCount) const {
  if (inputs.size() != inputCount || outputs.size() != outputCount)
    fail("expected ", inputCount, " inputs and ", outputCount, " outputs, given ", inputs.size(),
         " and ", outputs.size());
}

void Signature::expectOneElementType(size_t first) const {
  for (size_t i = first; i < inputs.size(); ++i)
    require(inputs[i].element == output().element, "the element types differ");
}

const TensorType &Signature::output() const {
  expect(inputs.size(), 1);
  return outputs[0];
}

Dims readDims(const flatbuffers::Vector<int64_t> *list, int64_t length) {
  if (length >= 0 && list->size() != length)
    fail("a list has ", list->size(), " entries instead of ", length);
  // FlatBuffers' verifier checks only the alignment of the length.
  require(list->size() == 0 || reinterpret_cast<uintptr_t>(list->data()) % alignof(int64_t) == 0,
          "a list is misaligned");
  if (list->size() > 2 * maxRank)
    fail("a list has ", list->size(), " entries, but the limit on rank is ", maxRank);
  return {list->begin(), list->end()};
}

Dims otherDims(int64_t rank, const Dims &dims) {
  Dims others;
  for (int64_t dim = 0; dim < rank; ++dim)
    if (std::ranges::find(dims, dim) == dims.end())
      others.push_back(dim);
  require(std::ssize(others) + std::ssize(dims) == rank, "a dimension is repeated or out of range");
  return others;
}

Routine prepare(const fb::Command &command, const Signature &signature) {
  if (command.op_type() == fb::Op::NONE || command.op_type() > fb::Op::MAX)
    fail("op ", int(command.op_type()), " is unknown to this Tenon");
  if (command.op_as_CheckOp())
    return prepareCheck(command, signature);
  if (const fb::CallbackOp *callback = command.op_as_CallbackOp())
    return prepare(*callback, signature);
  // This covers an ObserveOp, which has no outputs.
  if (std::ranges::all_of(signature.outputs, [](const TensorType &type) { return !type.size(); }))
    return [](void *const *) {};
  switch (command.op_type()) {
  case fb::Op::EltwiseOp:
    return prepare(*command.op_as_EltwiseOp(), signature);
  case fb::Op::MatmulOp:
    return prepare(*command.op_as_MatmulOp(), signature);
  case fb::Op::ConvolutionOp:
    return prepare(*command.op_as_ConvolutionOp(), signature);
  case fb::Op::PoolingOp:
    return prepare(*command.op_as_PoolingOp(), signature);
  case fb::Op::ReductionOp:
    return prepare(*command.op_as_ReductionOp(), signature);
  case fb::Op::DataMovementOp:
    return prepare(*command.op_as_DataMovementOp(), signature);
  case fb::Op::LinearAlgebraOp:
    return prepare(*command.op_as_LinearAlgebraOp(), signature);
  case fb::Op::CollectiveOp:
    return prepare(*command.op_as_CollectiveOp(), signature);
  default:
    fail("it cannot have outputs");
  }
}

} // namespace tenon::runtime
