#include "compiler/codegen/View.h"

#include "compiler/ttir/ir/Ops.h"
#include "compiler/ttir/ir/Shapes.h"

using namespace mlir;

namespace tenon::codegen {
namespace {

Shape multiply(Shape sizes, const Shape &factors) {
  for (auto [size, factor] : llvm::zip_equal(sizes, factors))
    size *= factor;
  return sizes;
}

View broadcastView(Value input, const Shape &shape) {
  Shape sizes = ttir::withRank(shapeOf(input), shape.size());
  Shape strides = sizes.strides();
  for (auto [size, stride] : llvm::zip(sizes, strides))
    if (size == 1)
      stride = 0;
  return {shape, strides};
}

View reverseView(ttir::ReverseOp op) {
  Shape shape = shapeOf(op);
  Shape strides = stridesOf(op.getInput());
  Size offset = 0;
  for (int64_t dim : op.getDimensions()) {
    offset += (shape[dim] - 1) * strides[dim];
    strides[dim] = -strides[dim];
  }
  return {shape, strides, offset};
}

Dims reducedDimsOf(Operation *op) {
  if (auto reduce = dyn_cast<ttir::ReduceOp>(op))
    return reduce.getDims();
  return cast<ttir::ReductionOp>(op).getDims();
}

} // namespace

View::View(const Shape &sizes, const Shape &strides, Size offset) : offset(offset) {
  for (auto [size, stride] : llvm::zip_equal(sizes, strides)) {
    if (size == 1)
      continue;
    if (!dims.empty() && dims.back().stride == size * stride)
      dims.back() = {dims.back().size * size, stride};
    else
      dims.push_back({size, stride});
  }
}

Index View::apply(Indexer &indexer, Index index, Lanes lanes) const {
  if (dims.empty())
    return offset;
  Index inner = offset;
  for (Dim dim : llvm::reverse(llvm::drop_begin(dims))) {
    auto [outer, coordinate] = indexer.divide(index, dim.size, lanes);
    inner = coordinate * dim.stride + inner;
    index = outer;
  }
  return index * dims.front().stride + inner;
}

Size View::size() const {
  return Shape(llvm::map_to_vector(dims, [](Dim dim) { return dim.size; })).product();
}

Shape stridesOf(Value tensor) { return shapeOf(tensor).strides(); }

std::optional<View> viewOf(OpOperand &operand) {
  Operation *op = operand.getOwner();
  if (op->getNumResults() != 1)
    return std::nullopt;
  Value input = operand.get();
  Shape shape = shapeOf(op->getResult(0));
  Shape strides = stridesOf(input);

  if (isa<ElementwiseOp, ttir::BroadcastOp>(op))
    return broadcastView(input, shape);
  if (isa<ttir::ReshapeOp>(op))
    return View(sizeOf(input), 1);
  if (auto permute = dyn_cast<ttir::PermuteOp>(op))
    return View(shape, ttir::pick(strides, permute.getPermutation()));
  if (auto slice = dyn_cast<ttir::SliceStaticOp>(op)) {
    Size offset = llvm::sum_of(multiply(slice.getBegins(), strides), Size(0));
    return View(shape, multiply(strides, slice.getStep()), offset);
  }
  if (auto windows = dyn_cast<ttir::WindowsOp>(op)) {
    Shape betweenWindows = multiply(strides, windows.getStrides());
    Shape withinWindow = multiply(strides, windows.getDilations());
    return View(shape, ttir::join({betweenWindows, withinWindow}));
  }
  if (auto reverse = dyn_cast<ttir::ReverseOp>(op))
    return reverseView(reverse);
  return std::nullopt;
}

ReductionViews::ReductionViews(Value input, ArrayRef<int64_t> dims) {
  auto over = [&](ArrayRef<int64_t> dims) {
    return View(ttir::pick(shapeOf(input), dims), ttir::pick(stridesOf(input), dims));
  };
  kept = over(ttir::otherDims(rankOf(input), dims));
  reduced = over(dims);
}

ReductionViews::ReductionViews(Operation *op)
    : ReductionViews(op->getOperand(0), reducedDimsOf(op)) {}

} // namespace tenon::codegen
