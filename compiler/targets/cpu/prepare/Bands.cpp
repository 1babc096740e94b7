// Keeps the wide middle of an inverted residual block in a core's cache.
//
// Such a block, as in MobileNet, widens an image by a 1 x 1 convolution, filters each channel by a
// depthwise one, and narrows it again. A row of the filtered image needs several rows of the wide
// one, so the fusion cannot cut the two into the same parts. This cuts the narrow image into
// overlapping bands of rows instead, and makes each band an image of its own. The steps then share
// one kernel, at the price of widening the overlaps twice.
#include "compiler/targets/cpu/Transforms.h"
#include "compiler/ttir/build/Builder.h"

#include "mlir/IR/IRMapping.h"

using namespace mlir;

namespace tenon::cpu {
namespace {

using ttir::Tensor;

/// The ops from a 1 x 1 convolution to `wide`, which treat each pixel alike. Empty if there are
/// none.
SmallVector<Operation *> wideningOps(Value wide) {
  SetVector<Value> images;
  images.insert(wide);
  SmallVector<Operation *> ops;
  ttir::Conv2dOp widening;
  for (size_t next = 0; next < images.size(); ++next) {
    Operation *op = images[next].getDefiningOp();
    if (!op || op->getBlock() != wide.getParentBlock())
      return {};
    ops.push_back(op);
    if (isa<ttir::Conv2dOp>(op) && !widening) {
      widening = cast<ttir::Conv2dOp>(op);
      continue;
    }
    if (!isa<ElementwiseOp>(op))
      return {};
    for (Value operand : op->getOperands())
      if (shapeOf(operand) == shapeOf(wide))
        images.insert(operand);
      else if (rankOf(operand) > 0 && shapeOf(operand).drop_back().product() != 1)
        return {};
  }
  auto isUsedElsewhere = [&](Operation *op) {
    auto isOutside = [&](Operation *user) { return !llvm::is_contained(ops, user); };
    return op->getResult(0) == wide ? !op->hasOneUse() : llvm::any_of(op->getUsers(), isOutside);
  };
  if (!widening || llvm::any_of(ops, isUsedElsewhere) ||
      ttir::windowOf(widening).kernel != Dims{1, 1} ||
      ttir::windowOf(widening).stride != Dims{1, 1} ||
      shapeOf(widening.getInput()).drop_back() != shapeOf(wide).drop_back())
    return {};
  llvm::sort(ops, std::mem_fn(&Operation::isBeforeInBlock));
  return ops;
}

struct Bands {
  int64_t count;
  /// In rows of the wide image: a band's height, and the distance from one to the next.
  int64_t height, step;
};

/// The tallest that fit the cache; empty if the whole image does, or if they would overlap too
/// much.
std::optional<Bands> chooseBands(ttir::Conv2dOp filter, const Target &target) {
  constexpr int64_t rowsPerRepeatedRow = 3, fewestBands = 8;
  ttir::SlidingWindow window = ttir::windowOf(filter);
  ArrayRef<int64_t> wide = staticShapeOf(filter.getInput());
  int64_t rowBytes = staticBytesOf(filter.getInput()) / (wide[0] * wide[1]);
  int64_t resultRows = staticShapeOf(filter)[1];
  int64_t overlap = (window.kernel[0] - 1) * window.dilation[0] + 1 - window.stride[0];
  if (overlap < 0 || wide[1] * rowBytes <= target.cacheBytes)
    return std::nullopt;
  for (int64_t count = ceilDiv(fewestBands, wide[0]).staticValue(); count <= resultRows; ++count) {
    int64_t step = resultRows / count * window.stride[0];
    // Half of the cache is for the wide rows and the filtered ones.
    int64_t bytes = (step + overlap) * rowBytes + resultRows / count * rowBytes / window.stride[1];
    if (resultRows % count == 0 && bytes <= target.cacheBytes / 2)
      return step >= rowsPerRepeatedRow * overlap
                 ? std::optional(Bands{count, step + overlap, step})
                 : std::nullopt;
  }
  return std::nullopt;
}

void cutIntoBands(ttir::Conv2dOp filter, ArrayRef<Operation *> ops, const Bands &bands) {
  OpBuilder builder(filter);
  ttir::Builder b(builder, filter.getLoc());
  ttir::SlidingWindow window = ttir::windowOf(filter);
  int64_t top = std::exchange(window.padding[0], 0);
  window.padding[2] = 0;
  auto cut = [&](Tensor image) {
    Shape shape = image.shape();
    Size bottom = (bands.count - 1) * bands.step + bands.height - top - shape[1];
    Tensor padded = b.pad(image, {0, top, 0, 0}, {0, bottom, 0, 0});
    Tensor all = b.windows(padded, {1, bands.height, shape[2], shape[3]}, {1, bands.step, 1, 1},
                           {1, 1, 1, 1});
    return all.reshape({shape[0] * bands.count, bands.height, shape[2], shape[3]});
  };

  Tensor narrow(b, ops.front()->getOperand(0)), pieces = cut(narrow);
  IRMapping copies;
  copies.map(narrow, pieces);
  for (Operation *op : ops) {
    Value copy = builder.clone(*op, copies)->getResult(0);
    copy.setType(tensorType(ttir::join({pieces.shape().drop_back(), shapeOf(copy).back()}),
                            elementOf(copy)));
  }
  // The filter's padding is zeros of the wide image, which those of the narrow one do not give.
  Tensor isInside =
      cut(b.broadcast(b.scalar(builder.getI1Type(), 1.0), {narrow.size(0), narrow.size(1), 1, 1}));
  Tensor wide = where(isInside, Tensor(b, copies.lookup(filter.getInput())), 0);
  Tensor filtered = b.conv2d(wide, filter.getWeight(), window, int32_t(filter.getGroups()));
  if (filter.getBias())
    filtered = filtered + Tensor(b, filter.getBias());
  filter.replaceAllUsesWith(Value(filtered.reshape(shapeOf(filter))));
  filter.erase();
  for (Operation *op : llvm::reverse(ops))
    op->erase();
}

} // namespace

LogicalResult cutInvertedResiduals(ModuleOp module, const Target &target) {
  module.walk([&](ttir::Conv2dOp filter) {
    bool isDepthwise = shapeOf(filter.getWeight())[1] == 1;
    if (!isDepthwise || !shapeOf(filter.getInput()).isStatic() || sizeOf(filter) == 0 ||
        sizeOf(filter.getInput()) == 0)
      return;
    SmallVector<Operation *> ops = wideningOps(filter.getInput());
    if (std::optional<Bands> bands = ops.empty() ? std::nullopt : chooseBands(filter, target))
      cutIntoBands(filter, ops, *bands);
  });
  return success();
}

} // namespace tenon::cpu
