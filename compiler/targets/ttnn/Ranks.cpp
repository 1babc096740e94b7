#include "compiler/targets/ttnn/Ranks.h"

#include "compiler/ttir/build/Builder.h"

#include "llvm/ADT/TypeSwitch.h"

using namespace mlir;

namespace tenon::ttnn {
namespace {

using ttir::Builder, ttir::Ints;

/// Runs of dimensions that an op treats alike, and that may so become one.
class Groups {
public:
  /// Neighbours of one role join. A dimension is left out if it is 1 in both shapes.
  Groups(const Shape &first, const Shape &second, function_ref<int64_t(int64_t dim)> roleOf)
      : rank(first.size()) {
    for (int64_t dim : llvm::seq(rank)) {
      if (first[dim] == 1 && second[dim] == 1)
        continue;
      if (groups.empty() || roleOf(dim) != roleOf(groups.back().back()))
        groups.emplace_back();
      groups.back().push_back(dim);
    }
  }

  bool fit() const { return std::ssize(groups) <= mostDimensions; }

  Shape fold(const Shape &shape) const {
    Shape aligned = ttir::withRank(shape, rank);
    return llvm::map_to_vector(groups,
                               [&](Ints dims) { return ttir::pick(aligned, dims).product(); });
  }
  Value fold(Builder &b, Value tensor) const {
    return rankOf(tensor) == 0 ? tensor : b.reshape(tensor, fold(shapeOf(tensor)));
  }
  /// The first dimension of each.
  Dims leaders() const {
    return llvm::map_to_vector(groups, [](Ints dims) { return dims.front(); });
  }

private:
  int64_t rank;
  SmallVector<Dims> groups;
};

/// Each dimension whose size changes stays alone.
Groups aroundChanges(const Shape &before, const Shape &after) {
  return {before, after, [&](int64_t dim) { return before[dim] == after[dim] ? -1 : dim; }};
}

// Each of these builds the op on fewer dimensions, or gives null.

Value foldElementwise(Builder &b, Operation *op) {
  Shape shape = shapeOf(op->getResult(0));
  Groups groups(shape, shape, [&](int64_t dim) {
    int64_t broadcasting = 0;
    for (Value operand : op->getOperands())
      broadcasting = 2 * broadcasting + (ttir::withRank(shapeOf(operand), shape.size())[dim] == 1);
    return broadcasting;
  });
  if (!groups.fit())
    return {};
  Builder::Values operands =
      llvm::map_to_vector(op->getOperands(), [&](Value x) { return groups.fold(b, x); });
  if (isa<ttir::BroadcastOp>(op))
    return b.broadcast(operands[0], groups.fold(shape));
  Operation *folded = b.builder.clone(*op);
  folded->setOperands(operands);
  folded->getResult(0).setType(tensorType(groups.fold(shape), elementOf(op->getResult(0))));
  return folded->getResult(0);
}

Value foldReduction(Builder &b, ttir::ReductionOp op) {
  Value input = op->getOperand(0);
  Dims reduced = op.getDims(), dims;
  auto isReduced = [&](int64_t dim) { return llvm::is_contained(reduced, dim); };
  Groups groups(shapeOf(input), shapeOf(input), isReduced);
  for (auto [number, leader] : llvm::enumerate(groups.leaders()))
    if (isReduced(leader))
      dims.push_back(number);
  return groups.fit() ? b.reduce(op.getCombiner(), groups.fold(b, input), dims) : Value();
}

Value foldPermute(Builder &b, ttir::PermuteOp op) {
  Shape shape = shapeOf(op.getInput());
  // Neighbours stay together if they move equally far, not counting dimensions of size 1.
  Dims to = op.getPermutation();
  llvm::erase_if(to, [&](int64_t dim) { return shape[dim] == 1; });
  Groups groups(shape, shape, [&](int64_t dim) {
    return llvm::find(to, dim) - to.begin() -
           llvm::count_if(to, [&](int64_t d) { return d < dim; });
  });
  Dims leaders = groups.leaders(), order;
  for (int64_t dim : to)
    if (int64_t *leader = llvm::find(leaders, dim); leader != leaders.end())
      order.push_back(leader - leaders.begin());
  return groups.fit() ? b.permute(groups.fold(b, op.getInput()), order) : Value();
}

Value foldSlice(Builder &b, ttir::SliceStaticOp op) {
  Groups groups = aroundChanges(shapeOf(op.getInput()), shapeOf(op));
  if (!groups.fit())
    return {};
  Dims leaders = groups.leaders(), steps = ttir::pick(op.getStep(), leaders);
  Shape begins = ttir::pick(op.getBegins(), leaders), ends = groups.fold(shapeOf(op));
  for (auto [begin, end, step] : llvm::zip(begins, ends, steps))
    end = begin + (end - 1) * step + 1;
  return b.slice(groups.fold(b, op.getInput()), begins, ends, steps);
}

Value foldPad(Builder &b, ttir::PadOp op) {
  Groups groups = aroundChanges(shapeOf(op.getInput()), shapeOf(op));
  if (!groups.fit())
    return {};
  Shape padding = op.getPadding(), low, high;
  for (int64_t dim : groups.leaders()) {
    low.push_back(padding[2 * dim]);
    high.push_back(padding[2 * dim + 1]);
  }
  Value filler = b.scalar(elementOf(op), op.getValueBits());
  return b.pad(groups.fold(b, op.getInput()), low, high, filler);
}

Value foldConcat(Builder &b, ttir::ConcatOp op) {
  Builder::Values parts;
  for (Value part : op.getInputs()) {
    Shape shape = shapeOf(part);
    parts.push_back(b.reshape(part, {shape.take_front(op.getAxis()).product(),
                                     shape.drop_front(op.getAxis()).product()}));
  }
  return b.concat(parts, 1);
}

bool hasTooManyDimensions(Operation *op) {
  auto tensors = llvm::concat<Value>(op->getOperands(), op->getResults());
  return llvm::any_of(tensors, [](Value x) { return rankOf(x) > mostDimensions; }) &&
         llvm::all_of(tensors, [](Value x) { return shapeOf(x).isStatic() && sizeOf(x) != 0; });
}

} // namespace

void foldRanks(ModuleOp module) {
  module.walk([](Operation *op) {
    if (!hasTooManyDimensions(op))
      return;
    OpBuilder builder(op);
    Builder b(builder, op->getLoc());
    Value folded = TypeSwitch<Operation *, Value>(op)
                       .Case<ElementwiseOp, ttir::BroadcastOp>(
                           [&](Operation *op) { return foldElementwise(b, op); })
                       .Case([&](ttir::ReductionOp op) { return foldReduction(b, op); })
                       .Case([&](ttir::PermuteOp op) { return foldPermute(b, op); })
                       .Case([&](ttir::SliceStaticOp op) { return foldSlice(b, op); })
                       .Case([&](ttir::PadOp op) { return foldPad(b, op); })
                       .Case([&](ttir::ConcatOp op) { return foldConcat(b, op); })
                       .Default(Value());
    if (!folded)
      return;
    op->getResult(0).replaceAllUsesWith(b.reshape(folded, shapeOf(op->getResult(0))));
    op->erase();
  });
}

} // namespace tenon::ttnn
