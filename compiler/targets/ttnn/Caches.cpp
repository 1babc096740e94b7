#include "compiler/targets/ttnn/Composites.h"
#include "compiler/targets/ttnn/Narrowing.h"
#include "compiler/targets/ttnn/Ranks.h"

using namespace mlir;

namespace tenon::ttnn {

using ttir::Tensor;

Match matchCacheUpdate(Tensor result) {
  auto scatter = result.getDefiningOp<ttir::ScatterSlicesOp>();
  if (!scatter || scatter.getStarts().size() != 1 || sizeOf(scatter.getStarts()[0]) != 1)
    return std::nullopt;
  ttir::Builder &b = result.builder();
  Block &body = scatter.getBody().front();
  Tensor cache(b, scatter.getInputs()[0]), update(b, scatter.getUpdates()[0]);
  int64_t dim = scatter.getDims()[0];
  Shape token = cache.shape();
  token[dim] = 1;
  if (body.getTerminator()->getOperand(0) != body.getArgument(1) ||
      update.shape().take_back(token.size()) != token)
    return std::nullopt;

  Tensor start(b, scatter.getStarts()[0]);
  Tensor position = narrowIndex(start).saturateTo(b.builder.getI32Type()).reshape({});
  // Otherwise the host would still compute a wide index that several updates share.
  scatter.getStartsMutable().assign(position.reshape(start.shape()));
  if (cache.rank() > mostDimensions) {
    Size before = token.take_front(dim).product(), after = token.drop_front(dim + 1).product();
    cache = cache.reshape({before, cache.size(dim), after});
    token = {before, 1, after};
    dim = 1;
  }
  return Composite{.type = fb::CompositeOpType::CacheUpdate,
                   .inputs = {position, update.reshape(token), cache},
                   .shape = cache.shape(),
                   .number = double(dim)};
}

} // namespace tenon::ttnn
