#include "compiler/ttir/transforms/canonicalize/Rules.h"

#include "compiler/ttir/ir/Shapes.h"

#include "llvm/ADT/TypeSwitch.h"

using namespace mlir;

namespace tenon::ttir {
namespace {

/// The shape that the input of `op` takes so that it broadcasts to `shape`, a reshape of `op`.
/// There is none if one dimension of `shape` would be partly repeated and partly not.
std::optional<Shape> shapeBeforeBroadcast(BroadcastOp op, const Shape &shape) {
  // Neighbouring dimensions that are all repeated, or all not. Each of `shape` must lie in one.
  struct Run {
    Size size;
    bool repeated;
  };
  SmallVector<Run> runs;
  for (auto [from, to] : llvm::zip(shapeOf(op.getInput()), shapeOf(op))) {
    if (to == 1)
      continue;
    if (runs.empty() || runs.back().repeated != (from == 1))
      runs.push_back({1, from == 1});
    runs.back().size *= to;
  }
  Shape before;
  Run *run = runs.begin();
  for (Size size : shape) {
    if (size != 1 && (run == runs.end() || !divides(size, run->size)))
      return std::nullopt;
    before.push_back(size == 1 || run->repeated ? 1 : size);
    if (size == 1)
      continue;
    run->size /= size;
    if (run->size == 1)
      ++run;
  }
  return before;
}

/// The permute that gives `tensor`, if that moves channels first. Slices, pads and concats of
/// images are done before it, so that a network with branches keeps its channels last.
PermuteOp channelsFirstPermute(Value tensor) {
  auto permute = tensor.getDefiningOp<PermuteOp>();
  return permute && movesChannelsFirst(permute.getPermutation()) ? permute : nullptr;
}

Value simplify(Builder &b, PadOp op) {
  PermuteOp permute = channelsFirstPermute(op.getInput());
  if (!permute)
    return {};
  Shape padding = op.getPadding(), low, high;
  for (int64_t dim : inverseOrder(permute.getPermutation())) {
    low.push_back(padding[2 * dim]);
    high.push_back(padding[2 * dim + 1]);
  }
  Value filler = b.scalar(elementOf(op), op.getValueBits());
  return b.permute(b.pad(permute.getInput(), low, high, filler), permute.getPermutation());
}

Value simplify(Builder &b, ConcatOp op) {
  if (!llvm::all_of(op.getInputs(), channelsFirstPermute))
    return {};
  Dims permutation = channelsFirstPermute(op.getInputs().front()).getPermutation();
  Builder::Values parts;
  for (Value part : op.getInputs())
    parts.push_back(channelsFirstPermute(part).getInput());
  return b.permute(b.concat(parts, permutation[op.getAxis()]), permutation);
}

Value simplify(Builder &b, ReshapeOp op) {
  if (auto inner = op.getInput().getDefiningOp<ReshapeOp>())
    return b.reshape(inner.getInput(), shapeOf(op));
  if (auto inner = op.getInput().getDefiningOp<BroadcastOp>())
    if (std::optional<Shape> shape = shapeBeforeBroadcast(inner, shapeOf(op)))
      return b.broadcast(b.reshape(inner.getInput(), *shape), shapeOf(op));
  return {};
}

Value simplify(Builder &b, PermuteOp op) {
  Dims permutation = op.getPermutation(), moved = permutation;
  llvm::erase_if(moved, [&](int64_t dim) { return shapeOf(op.getInput())[dim] == 1; });
  if (auto inner = op.getInput().getDefiningOp<PermuteOp>())
    return b.permute(inner.getInput(), pick(inner.getPermutation(), permutation));
  if (llvm::is_sorted(moved))
    return b.reshape(op.getInput(), shapeOf(op));
  if (auto inner = op.getInput().getDefiningOp<BroadcastOp>())
    return b.broadcast(b.permute(inner.getInput(), permutation), shapeOf(op));
  return {};
}

Value simplify(Builder &b, BroadcastOp op) {
  auto inner = op.getInput().getDefiningOp<BroadcastOp>();
  return inner ? b.broadcast(inner.getInput(), shapeOf(op)) : Value();
}

Value simplify(Builder &b, SliceStaticOp op) {
  Shape begins = op.getBegins(), ends = op.getEnds();
  Dims steps = op.getStep();
  Shape shape = shapeOf(op);
  for (auto [begin, end, step, size] : llvm::zip(begins, ends, steps, shape)) {
    step = size == 1 ? 1 : step; // So that products of steps cannot overflow.
    // An empty slice has no last element to end after.
    if (step != 1 && possibly(size < 1))
      return {};
    end = begin + (size - 1) * step + 1;
  }
  if (auto inner = op.getInput().getDefiningOp<SliceStaticOp>()) {
    Shape origins = inner.getBegins();
    Dims strides = inner.getStep();
    for (auto [size, stride] : llvm::zip(shape, strides))
      if (stride != 1 && possibly(size < 1))
        return {};
    for (auto [begin, end, step, origin, stride] :
         llvm::zip(begins, ends, steps, origins, strides)) {
      begin = origin + begin * stride;
      end = origin + (end - 1) * stride + 1;
      step *= stride;
    }
    return b.slice(inner.getInput(), begins, ends, steps);
  }
  if (auto inner = op.getInput().getDefiningOp<BroadcastOp>()) {
    for (auto [begin, end, size] : llvm::zip(begins, ends, shapeOf(inner.getInput())))
      if (size == 1) {
        begin = 0;
        end = 1;
      }
    return b.broadcast(b.slice(inner.getInput(), begins, ends, steps), shape);
  }
  if (PermuteOp inner = channelsFirstPermute(op.getInput())) {
    Dims back = inverseOrder(inner.getPermutation());
    Value part = b.slice(inner.getInput(), pick(op.getBegins(), back), pick(op.getEnds(), back),
                         pick(op.getStep(), back));
    return b.permute(part, inner.getPermutation());
  }
  if (auto inner = op.getInput().getDefiningOp<ConcatOp>()) {
    int64_t axis = inner.getAxis();
    for (Value part : inner.getInputs()) {
      Size size = shapeOf(part)[axis];
      if (surely(begins[axis] >= 0) && surely(ends[axis] <= size))
        return b.slice(part, begins, ends, steps);
      begins[axis] -= size;
      ends[axis] -= size;
    }
  }
  return {};
}

Value simplify(Builder &b, ReverseOp op) {
  Dims dims = op.getDimensions();
  auto inner = op.getInput().getDefiningOp<ReverseOp>();
  if (!inner)
    return pick(shapeOf(op), dims).product() == 1 ? op.getInput() : Value();
  Dims once, innerDims = inner.getDimensions();
  for (int64_t dim = 0; dim < rankOf(op); ++dim)
    if (llvm::is_contained(dims, dim) != llvm::is_contained(innerDims, dim))
      once.push_back(dim);
  return b.reverse(inner.getInput(), once);
}

} // namespace

bool movesChannelsFirst(Ints permutation) {
  int64_t last = std::ssize(permutation) - 1;
  return last >= 2 && permutation[1] == last && llvm::is_sorted(permutation.drop_front(2)) &&
         permutation[0] == 0;
}

Value simplifyView(Builder &b, Operation *op) {
  if (isa<ReshapeOp, BroadcastOp, SliceStaticOp, PadOp, ConcatOp>(op) &&
      op->getOperand(0).getType() == op->getResult(0).getType())
    return op->getOperand(0);
  return TypeSwitch<Operation *, Value>(op)
      .Case<ReshapeOp, PermuteOp, BroadcastOp, SliceStaticOp, ReverseOp, PadOp, ConcatOp>(
          [&](auto view) { return simplify(b, view); })
      .Default(Value());
}

} // namespace tenon::ttir
