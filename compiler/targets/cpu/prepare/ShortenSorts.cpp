// A top-k is a sort of which only the first elements are read. Such a sort gets shorter results.
#include "compiler/targets/cpu/Transforms.h"
#include "compiler/ttir/ir/Ops.h"

using namespace mlir;

namespace tenon::cpu {

/// How many of the first elements are read; empty if others may be.
static std::optional<int64_t> countRead(ttir::SortOp op) {
  int64_t count = 0;
  for (Operation *user : op->getUsers()) {
    auto slice = dyn_cast<ttir::SliceStaticOp>(user);
    if (!slice || !slice.getEnds()[op.getDim()].isStatic())
      return std::nullopt;
    count = std::max(count, slice.getEnds()[op.getDim()].staticValue());
  }
  return count;
}

LogicalResult shortenSorts(ModuleOp module) {
  // Choosing has to sort twice as many elements, several times.
  constexpr int64_t leastShrinking = 8;
  module.walk([&](ttir::SortOp op) {
    Shape shape = shapeOf(op.getResult(0));
    Size &length = shape[op.getDim()];
    int64_t count = countRead(op).value_or(0);
    if (count == 0 || length.typical() < leastShrinking * count || possibly(length < count))
      return;
    length = count;
    for (Value result : op.getResults())
      result.setType(tensorType(shape, elementOf(result)));
  });
  return success();
}

} // namespace tenon::cpu
