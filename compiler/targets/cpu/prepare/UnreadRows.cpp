// Computes only the rows that a slice takes. A language model is asked for its last position's
// logits, and a classifier for its first token's state, so the last layer need not treat the
// others.
//
// Going from users to operands, an op is narrowed if all of its users read the same part of it, and
// if it computes that part from a part of each operand: `(x w + b)[-1]` becomes `x[-1] w + b`.
#include "compiler/targets/cpu/Transforms.h"
#include "compiler/ttir/build/Builder.h"
#include "compiler/ttir/transforms/Passes.h"

using namespace mlir;

namespace tenon::cpu {
namespace {

/// `[:, begin:end, :]` of a tensor that is seen as `outer` x `size` x `inner`, whatever its shape.
struct Part {
  bool operator==(const Part &) const = default;

  /// The dimension of `shape` that the slicing lies within.
  std::optional<int64_t> dimIn(const Shape &shape) const {
    for (int64_t dim : llvm::seq<int64_t>(shape.size()))
      if (divides(shape.take_front(dim).product(), outer) &&
          divides(shape.drop_front(dim + 1).product(), inner))
        return dim;
    return std::nullopt;
  }

  /// The shape of this part of a tensor.
  Shape of(Shape shape) const {
    Size &sliced = shape[*dimIn(shape)];
    sliced = *exactQuotient(sliced, size) * (end - begin);
    return shape;
  }

  /// The same slicing of another tensor, whose dimension `otherDim` matches the sliced one.
  Part movedTo(const Shape &own, const Shape &other, int64_t otherDim) const {
    int64_t dim = *dimIn(own);
    Part moved = *this;
    moved.outer =
        *exactQuotient(outer, own.take_front(dim).product()) * other.take_front(otherDim).product();
    moved.inner = *exactQuotient(inner, own.drop_front(dim + 1).product()) *
                  other.drop_front(otherDim + 1).product();
    return moved;
  }

  Size outer, size, inner, begin, end;
};

/// Empty unless it takes at most half of one dimension.
std::optional<Part> partTakenBy(ttir::SliceStaticOp op) {
  Shape whole = shapeOf(op.getInput()), taken = shapeOf(op);
  size_t dim = llvm::mismatch(whole, taken).first - whole.begin();
  if (dim == whole.size() || whole.drop_front(dim + 1) != taken.drop_front(dim + 1) ||
      op.getStep()[dim] != 1 || sizeOf(op) == 0 || 2 * taken[dim].typical() > whole[dim].typical())
    return std::nullopt;
  Size begin = op.getBegins()[dim];
  return Part{whole.take_front(dim).product(), whole[dim], whole.drop_front(dim + 1).product(),
              begin, begin + taken[dim]};
}

/// Whether each index along `dim` of the result is computed apart from the others.
bool canNarrow(Operation *op, int64_t dim) {
  constexpr int64_t rows = 1;
  if (auto dot = dyn_cast<ttir::DotGeneralOp>(op))
    return ttir::isBatchMatmul(dot) && dim == rows;
  if (auto reduction = dyn_cast<ttir::ReductionOp>(op))
    return llvm::all_of(reduction.getDims(), [&](int64_t reduced) { return reduced > dim; });
  return isa<ElementwiseOp>(op);
}

/// The operand's dimension that goes along with `dim` of the result, if it has one.
std::optional<int64_t> matchingDim(OpOperand &operand, int64_t dim) {
  Operation *op = operand.getOwner();
  if (!isa<ElementwiseOp>(op))
    return operand.getOperandNumber() == 0 ? std::optional(dim) : std::nullopt;
  dim -= rankOf(op->getResult(0)) - rankOf(operand.get());
  return dim >= 0 && shapeOf(operand.get())[dim] != 1 ? std::optional(dim) : std::nullopt;
}

class Narrower {
public:
  void run(Block &block) {
    SmallVector<Operation *> changing;
    for (Operation &op : llvm::reverse(block))
      if (askOperands(&op))
        changing.push_back(&op);
    for (Operation *op : llvm::reverse(changing))
      rebuild(op);
  }

private:
  /// Gives whether `op` needs only a part of some operands.
  bool askOperands(Operation *op) {
    if (auto slice = dyn_cast<ttir::SliceStaticOp>(op)) {
      std::optional<Part> part = partTakenBy(slice);
      return part && asked.try_emplace(&op->getOpOperand(0), *part).second;
    }
    std::optional<Part> part = commonPart(op);
    if (part && isa<ttir::ReshapeOp>(op))
      return asked.try_emplace(&op->getOpOperand(0), *part).second;
    Shape shape = part ? shapeOf(op->getResult(0)) : Shape();
    std::optional<int64_t> dim = part ? part->dimIn(shape) : std::nullopt;
    if (!dim || !canNarrow(op, *dim))
      return false;
    for (OpOperand &operand : op->getOpOperands())
      if (std::optional<int64_t> own = matchingDim(operand, *dim))
        asked.try_emplace(&operand, part->movedTo(shape, shapeOf(operand.get()), *own));
    return true;
  }

  /// The part that all users of `op` ask for.
  std::optional<Part> commonPart(Operation *op) const {
    if (op->getNumResults() != 1 || op->use_empty())
      return std::nullopt;
    auto first = asked.find(&*op->use_begin());
    auto agrees = [&](OpOperand &use) {
      auto other = asked.find(&use);
      return other != asked.end() && other->second == first->second;
    };
    return first != asked.end() && llvm::all_of(op->getUses(), agrees)
               ? std::optional(first->second)
               : std::nullopt;
  }

  void rebuild(Operation *op) {
    OpBuilder builder(op);
    ttir::Builder b(builder, op->getLoc());
    Value result = op->getResult(0);
    if (isa<ttir::SliceStaticOp>(op)) {
      if (Value part = parts.lookup(op->getOperand(0)))
        result.replaceAllUsesWith(b.reshape(part, shapeOf(result)));
      return;
    }
    if (isa<ttir::ReshapeOp>(op)) {
      // The slice stays where it is unless something before it is narrowed.
      Value part = parts.lookup(op->getOperand(0));
      parts[result] = part;
      return;
    }
    SmallVector<Value> operands(op->getOperands());
    for (OpOperand &operand : op->getOpOperands())
      if (auto part = asked.find(&operand); part != asked.end())
        operands[operand.getOperandNumber()] = take(b, operand.get(), part->second);
    Operation *copy = builder.clone(*op);
    copy->setOperands(operands);
    Shape shape = commonPart(op)->of(shapeOf(result));
    copy->getResult(0).setType(tensorType(shape, elementOf(result)));
    parts[result] = copy->getResult(0);
  }

  Value take(ttir::Builder &b, Value tensor, const Part &part) const {
    Value elements = parts.lookup(tensor);
    if (!elements) {
      Value whole = b.reshape(tensor, {part.outer, part.size, part.inner});
      elements = b.sliceDim(whole, 1, part.begin, part.end);
    }
    return b.reshape(elements, part.of(shapeOf(tensor)));
  }

  DenseMap<OpOperand *, Part> asked;
  /// For each narrowed tensor, the part that is read, in any shape.
  DenseMap<Value, Value> parts;
};

} // namespace

LogicalResult dropUnreadRows(ModuleOp module, const Target &) {
  // An op that is no longer used would count as a reader.
  ttir::eraseDeadOps(*module.getBody());
  module.walk([](Block *block) { Narrower().run(*block); });
  return success();
}

} // namespace tenon::cpu
