#include "compiler/ttir/build/Collectives.h"

#include "format/Collectives.h"

#define GET_OP_CLASSES
#include "compiler/ttir/ir/CollectiveOp.cpp.inc"

using namespace mlir;

namespace tenon::ttir {

static RankedTensorType tensorType(Ints shape, Type element) {
  return RankedTensorType::get(shape, element);
}

/// Up to this, one exchange of everything is faster than two that send each element once.
constexpr int64_t latencyBytes = 1 << 15;

LogicalResult verifyCollective(Operation *op, StringRef kind) {
  return findCollectiveOp(kind) ? success()
                                : op->emitOpError("has the unknown kind `") << kind << "`";
}

LogicalResult CollectiveOp::verify() { return verifyCollective(*this, getKind()); }

/// What every rank reaches, every rank drops or merges alike. In a branch or a loop, an exchange
/// may be the partner of another op on another rank.
void CollectiveOp::getEffects(SmallVectorImpl<MemoryEffects::EffectInstance> &effects) {
  if (!getInputs().empty() && isa_and_present<WhileOp, CaseOp>((*this)->getParentOp()))
    effects.emplace_back(MemoryEffects::Write::get());
}

Groups groupsAlong(Ints mesh, Ints axes) {
  Dims order = join({otherDims(mesh.size(), axes), axes});
  int64_t size = llvm::product_of(pick(mesh, axes));
  Groups groups(llvm::product_of(mesh) / size);
  for (int64_t index : llvm::seq(llvm::product_of(mesh))) {
    int64_t rank = 0, rest = index;
    for (int64_t axis : llvm::reverse(order)) {
      rank += rest % mesh[axis] * llvm::product_of(mesh.drop_front(axis + 1));
      rest /= mesh[axis];
    }
    groups[index / size].push_back(rank);
  }
  return groups;
}

Tensor ownRank(Builder &b) {
  return {b, CollectiveOp::create(b.builder, b.location, tensorType({}, b.builder.getI64Type()),
                                  ValueRange(), "Rank", ArrayRef<int32_t>(), 0)};
}

Collectives::Collectives(Builder &b, Groups groups) : b(b), groups(std::move(groups)) {
  for (const Dims &group : this->groups)
    count = std::max(count, std::ssize(group));
}

Tensor Collectives::exchange(StringRef kind, ValueRange inputs, Ints shape) {
  SmallVector<int32_t> listed;
  for (const Dims &group : groups) {
    llvm::append_range(listed, group);
    listed.append(count - group.size(), -1);
  }
  return {b, CollectiveOp::create(b.builder, b.location, typeOf(inputs[0]).clone(shape), inputs,
                                  kind, listed, count)};
}

Tensor Collectives::lookUp(function_ref<int64_t(const Dims &, int64_t)> entry) {
  // The last entry serves the ranks beyond it, as the index is clamped.
  Dims table;
  for (const Dims &group : groups)
    for (auto [position, rank] : llvm::enumerate(group)) {
      table.resize(std::max<size_t>(table.size(), rank + 2), -1);
      table[rank] = entry(group, position);
    }
  auto type = tensorType(std::ssize(table), b.builder.getI64Type());
  Value entries = b.constant(DenseElementsAttr::get(type, Ints(table)));
  return b.reshape(b.gatherSlices(entries, ownRank(b), {0}, {1}), {});
}

Tensor Collectives::position() {
  return lookUp([](const Dims &, int64_t position) { return position; });
}

/// Every member's `input`, along a new first dimension.
Tensor Collectives::stack(Value input) {
  Dims shape = join({count, staticShapeOf(input)});
  return count == 1 ? b.reshape(input, shape) : exchange("AllGather", input, shape);
}

/// Every member's part for this rank, along a new first dimension.
Tensor Collectives::swapParts(Value input, int64_t dim) {
  Ints shape = staticShapeOf(input);
  Value cut = b.reshape(
      input, join({shape.take_front(dim), count, shape[dim] / count, shape.drop_front(dim + 1)}));
  Tensor parts = b.permute(cut, join({dim, otherDims(rankOf(cut), dim)}));
  return count == 1 ? parts : exchange("AllToAll", parts, staticShapeOf(parts));
}

Tensor Collectives::joinParts(Value parts, int64_t dim) {
  Dims order = otherDims(rankOf(parts), 0), shape(staticShapeOf(parts).drop_front());
  order.insert(order.begin() + dim, 0);
  shape[dim] *= count;
  return b.reshape(b.permute(parts, order), shape);
}

Tensor Collectives::fold(Value parts, Combiner combine) {
  auto part = [&](int64_t i) {
    return b.reshape(b.sliceDim(parts, 0, i, i + 1), staticShapeOf(parts).drop_front());
  };
  Tensor total = part(0);
  for (int64_t i = 1; i < count; ++i) {
    if (llvm::all_of(groups, [&](const Dims &group) { return std::ssize(group) > i; })) {
      total = {b, combine(total, part(i))};
      continue;
    }
    // The model's function is never given the padding of a short group.
    Tensor members = lookUp([](const Dims &group, int64_t) { return std::ssize(group); });
    Tensor isPadding = members < i + 1;
    Tensor next(b, combine(total, where(isPadding, part(0), part(i))));
    total = where(isPadding, total, next);
  }
  return total;
}

Tensor Collectives::partition(Value input, int64_t dim) {
  if (count == 1)
    return {b, input};
  Dims shape(staticShapeOf(input));
  int64_t length = shape[dim] / count;
  shape[dim] = length;
  if (staticSizeOf(input) == 0)
    return b.zeros(shape, elementOf(input));
  Value start = lookUp([&](const Dims &, int64_t position) { return position * length; });
  return b.gatherSlices(input, start, dim, shape);
}

Tensor Collectives::allGather(Value input, int64_t dim) { return joinParts(stack(input), dim); }

Tensor Collectives::allToAll(Value input, int64_t split, int64_t concat) {
  return joinParts(swapParts(input, split), concat);
}

Tensor Collectives::reduceScatter(Value input, int64_t dim, Combiner combine) {
  return fold(swapParts(input, dim), combine);
}

Tensor Collectives::allReduce(Value input, Combiner combine) {
  bool isRagged = llvm::any_of(groups, [&](const Dims &g) { return std::ssize(g) < count; });
  int64_t length = staticSizeOf(input);
  if (isRagged || length * info(elementOf(input)).bytes() <= latencyBytes / count)
    return fold(stack(input), combine);
  Value flat = b.pad(b.reshape(input, length), {0}, (count - length % count) % count);
  Value all = allGather(reduceScatter(flat, 0, combine), 0);
  return b.reshape(b.sliceDim(all, 0, 0, length), staticShapeOf(input));
}

Tensor Collectives::broadcast(Value input, Value root) {
  return exchange("Broadcast", {input, root}, staticShapeOf(input));
}

Tensor Collectives::permute(Value input) {
  return exchange("Permute", input, staticShapeOf(input));
}

} // namespace tenon::ttir
