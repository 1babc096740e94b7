#include "runtime/ops/Callback.h"

#include "base/Fork.h"
#include "runtime/ops/Ops.h"
#include "runtime/ranks/Ranks.h"

#include <numeric>

namespace tenon::runtime {
namespace {

std::atomic<CallbackHandler> hostHandler;

std::vector<Tensor> lend(const std::vector<TensorType> &types, void *const *buffers) {
  std::vector<Tensor> tensors;
  for (const TensorType &type : types)
    tensors.push_back({type, Buffer::borrow(*buffers++, type.bytes())});
  return tensors;
}

} // namespace

void setCallbackHandler(CallbackHandler handler) { hostHandler = handler; }

Routine prepare(const fb::CallbackOp &op, const Signature &signature) {
  return [&op, signature](void *const *buffers) {
    CallbackHandler handler = hostHandler;
    if (!handler)
      fail("the program has the callback ", op.label()->str(),
           ", which only the Python process that traced it can run");
    std::vector<Tensor> results = lend(signature.outputs, buffers + signature.inputs.size());
    bool isShared = signature.ranks > 1 && !op.on_each_rank();
    if (!isShared || currentRank() == 0) {
      AllowFork allowed;
      handler(op.number(), lend(signature.inputs, buffers), results);
    }
    if (!isShared)
      return;
    std::vector<int> everyone(signature.ranks);
    std::iota(everyone.begin(), everyone.end(), 0);
    for (const Tensor &result : results)
      transport().broadcast(everyone, /*root=*/0, result.data(), result.type.bytes());
  };
}

} // namespace tenon::runtime
