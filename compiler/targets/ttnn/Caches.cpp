#include "compiler/targets/ttnn/Composites.h"
#include "compiler/targets/ttnn/Narrowing.h"
#include "compiler/targets/ttnn/Ranks.h"

using namespace mlir;

namespace tenon::ttnn {

using ttir::Tensor;

/// Writing one token into a cache is a choice between the two, by position.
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

  Tensor position = narrowIndex({b, scatter.getStarts()[0]}).reshape({});
  // Otherwise the host would still compute a wide index that several updates share.
  scatter.getStartsMutable().assign(position.reshape(shapeOf(scatter.getStarts()[0])));
  if (!position.element().isSignlessInteger(32))
    position = position.toIndex();
  Tensor isNew = equal(cache.indicesAlong(dim).to(position.element()), position);
  Composite choice{.type = fb::CompositeOpType::Where,
                   .inputs = {isNew, update.reshape(token), cache},
                   .shape = {}};
  if (cache.rank() > mostDimensions)
    for (Value &input : choice.inputs) {
      Shape shape = ttir::withRank(shapeOf(input), cache.rank());
      input = b.reshape(input, {shape.take_front(dim).product(), shape[dim],
                                shape.drop_front(dim + 1).product()});
    }
  choice.shape = shapeOf(choice.inputs.back());
  return choice;
}

} // namespace tenon::ttnn
