// Gathers and scatters. An index that is out of range ends the run.
#include "compiler/ttir/build/Indexing.h"
#include "compiler/frontends/onnx/rules/Common.h"
#include "compiler/support/Constants.h"

using namespace mlir;
using namespace tenon::ttir;

namespace tenon::onnx {
namespace {

Results gather(const Node &node) {
  Converter &b = node.b;
  Tensor x = node.input(0), indices = node.input(1);
  int64_t dim = x.axis(node.integer("axis", 0));
  Size length = x.size(dim);
  // One constant index is a slice, which costs nothing.
  ElementsAttr known = sizeOf(indices) == 1 ? splatValue(indices) : nullptr;
  if (known && indices.element().isSignlessInteger() && !isComputed(length)) {
    int64_t index = elementBits(known, 0).getSExtValue();
    Size begin = index < 0 ? length + index : index;
    if (llvm::isInt<32>(index) && b.assume(begin >= 0) && b.assume(begin < length))
      return b.sliceDim(x, dim, begin, begin + 1).unflatten(dim, indices.shape());
  }
  return take(b, x, dim, checkedIndices(b, indices, length));
}

/// Along the other dimensions, indices may be fewer than the elements.
void requireWithin(Tensor indices, Tensor x, int64_t dim) {
  for (int64_t other : otherDims(indices.expectRank(x.rank()).rank(), dim))
    need(indices.size(other) <= x.size(other), "indices that fit in ", x.shape(), ", not ones of ",
         indices.shape());
}

Tensor nonEmptyAlong(Converter &b, Tensor x, Ints dims) {
  for (int64_t dim : dims)
    x = nonEmpty(b, x, dim);
  return x;
}

Results gatherElements(const Node &node) {
  Tensor x = node.input(0), indices = node.input(1);
  int64_t dim = x.axis(node.integer("axis", 0));
  requireWithin(indices, x, dim);
  indices = checkedIndices(node.b, indices, x.size(dim));
  return takeAlong(nonEmptyAlong(node.b, x, dimsFrom(x, 0)), dim, indices);
}

/// The last dimension of `tuples` has an index for each of some dimensions of `x`, from `first`.
Tensors splitTuples(Converter &b, Tensor tuples, Tensor x, int64_t first) {
  int64_t count = tuples.staticSize(-1);
  need(first + count <= x.rank(), "at most ", x.rank() - first, " indices for each element");
  Tensors starts;
  for (int64_t number : llvm::seq(count)) {
    Tensor indices = tuples.slice(-1, number, number + 1).squeeze(-1);
    starts.push_back(checkedIndices(b, indices, x.size(first + number)));
  }
  return starts;
}

Results gatherTuples(const Node &node) {
  Converter &b = node.b;
  Tensor x = node.input(0), tuples = node.input(1);
  int64_t batchRank = node.integer("batch_dims", 0);
  need(batchRank >= 0 && batchRank < std::min(x.rank(), tuples.rank()) &&
           demandEqual(x.shape().take_front(batchRank), tuples.shape().take_front(batchRank)),
       "batch dimensions that both inputs have");
  Shape outer = tuples.shape().drop_back();
  Tensors starts;
  for (int64_t dim : llvm::seq(batchRank))
    starts.push_back(b.iota(outer, dim, b.i64()));
  starts.append(splitTuples(b, tuples, x, batchRank));
  need(!starts.empty(), "indices");
  Dims dims = otherDims(starts.size(), {});
  Shape rest = x.shape().drop_front(dims.size());
  Tensor slices =
      nonEmptyAlong(b, x, dims).gather(starts, dims, join({Shape(dims.size(), 1), rest}));
  return slices.reshape(join({outer, rest}));
}

using Scatter = function_ref<Tensor(Tensor into, Tensor updates, std::optional<Kind> combiner)>;

/// Has `scatter` combine the updates as the node's `reduction` says. It indexes along `dims`.
Tensor scatterAsAsked(const Node &node, Ints dims, Scatter scatter) {
  Tensor x = node.input(0), updates = node.input(2);
  need(x.element() == updates.element(), "updates of its input's type");
  StringRef reduction = node.choice("reduction", {"none", "add", "mul", "max", "min", "mean"});
  static const llvm::StringMap<std::optional<Kind>> combiners = {{"add", Kind::Add},
                                                                 {"mean", Kind::Add},
                                                                 {"mul", Kind::Multiply},
                                                                 {"max", Kind::Maximum},
                                                                 {"min", Kind::Minimum}};
  Tensor room = nonEmptyAlong(node.b, reduction == "mean" ? widen(x) : x, dims);
  Tensor result = scatter(room, updates, combiners.lookup(reduction));
  if (reduction == "mean") {
    Tensor one = scalarLike(room, 1);
    Tensor counts =
        scatter(one.broadcastTo(room.shape()), one.broadcastTo(updates.shape()), Kind::Add);
    // The mean of integers is rounded down.
    result = (isFloat(x) ? result : result - floorRemainder(result, counts)) / counts;
  }
  return node.b.slice(result, Shape(x.rank(), 0), x.shape(), Dims(x.rank(), 1)).to(x.element());
}

Results scatterElements(const Node &node) {
  Tensor x = node.input(0), indices = node.input(1);
  int64_t dim = x.axis(node.integer("axis", 0));
  requireWithin(indices, x, dim);
  need(demandEqual(indices.shape(), node.input(2).shape()), "an update for each index");
  indices = checkedIndices(node.b, indices, x.size(dim));
  return scatterAsAsked(node, dimsFrom(x, 0), [&](Tensor into, Tensor updates, auto combiner) {
    return putAlong(into, dim, indices, updates, combiner);
  });
}

Results scatterTuples(const Node &node) {
  Tensor x = node.input(0), tuples = node.input(1);
  Tensors starts = splitTuples(node.b, tuples, x, /*first=*/0);
  Dims dims = otherDims(starts.size(), {});
  Shape outer = tuples.shape().drop_back(), rest = x.shape().drop_front(dims.size());
  need(demandEqual(node.input(2).shape(), join({outer, rest})), "updates of the shape ",
       join({outer, rest}), ", not ", node.input(2).shape());
  return scatterAsAsked(node, dims, [&](Tensor into, Tensor updates, auto combiner) {
    Tensor slices = updates.reshape(join({outer, Shape(dims.size(), 1), rest}));
    // Without indices, each update is of the whole.
    if (dims.empty())
      return into.scatter(node.b.zeros(outer, node.b.i64()), int64_t{0}, slices, combiner);
    return into.scatter(starts, dims, slices, combiner);
  });
}

/// Writes new positions into a cache, from an index for each of the batch.
Results updateCache(const Node &node) {
  Converter &b = node.b;
  Tensor cache = node.input(0), update = node.input(1).expectRank(cache.rank());
  int64_t dim = cache.axis(node.integer("axis", -2));
  need(dim > 0 && demandConcatenable({cache, update}, dim), "an update like the cache");
  Size batch = cache.size(0);
  Tensor capacity = b.number(cache.size(dim));
  Tensor first = node.optionalInput(2) ? node.input(2).toIndex().reshape({batch, 1})
                                       : b.zeros({batch, 1}, b.i64());
  Tensor places = first + b.upTo(update.size(dim));
  if (node.choice("mode", {"linear", "circular"}) == "circular")
    places = fmod(places, capacity);
  b.check((places >= 0) & (places < capacity), "writes at {0}, but the cache has {1} positions",
          {places, capacity});
  Tensor slices = update.moveDim(dim, 1).unsqueeze(2).unsqueeze(dim + 2);
  return cache.scatter({b.upTo(batch).unsqueeze(1), places}, {0, dim}, slices);
}

Results reverseSequence(const Node &node) {
  Converter &b = node.b;
  Tensor x = node.input(0);
  Dims axes = axesOf(x.rank(), {node.integer("time_axis", 0), node.integer("batch_axis", 1)});
  Tensor lengths = node.input(1).toIndex().along(x, axes[1]), most = b.number(x.size(axes[0]));
  b.check((lengths >= 0) & (lengths <= most), "has the length {0}, but {1} steps", {lengths, most});
  Tensor time = x.indicesAlong(axes[0]).toIndex();
  Tensor source = where(time < lengths, lengths - 1 - time, time);
  return takeAlong(nonEmptyAlong(b, x, dimsFrom(x, 0)), axes[0], source.broadcastTo(x.shape()));
}

} // namespace

Rules indexingRules() {
  return {
      {"Gather", gather},
      {"GatherElements", gatherElements},
      {"GatherND", gatherTuples},
      {"Scatter ScatterElements", scatterElements},
      {"ScatterND", scatterTuples},
      {"TensorScatter", updateCache},
      {"ReverseSequence", reverseSequence},
  };
}

} // namespace tenon::onnx
