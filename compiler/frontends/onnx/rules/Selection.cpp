// Ops whose results have a size that depends on values.
#include "compiler/frontends/onnx/rules/Common.h"
#include "compiler/ttir/build/Indexing.h"
#include "compiler/ttir/build/Order.h"

using namespace mlir;
using namespace tenon::ttir;

namespace tenon::onnx {
namespace {

/// Where each row of `mask` is true, at the front of a row of `width`. Zeros fill the rest.
Tensor placesOfTrue(Converter &b, Tensor mask, Size width) {
  Tensor ranks = runningTotal(Kind::Add, mask.toIndex(), -1) - 1;
  Tensor places = b.iota(mask.shape(), mask.axis(-1), b.i64());
  Tensor room = b.zeros(join({mask.shape().drop_back(), width + 1}), b.i64());
  // A scatter skips an index of -1.
  return putAlong(room, -1, where(mask, ranks, -1), places, std::nullopt).slice(-1, 0, width);
}

/// Where a vector of bools is true.
Tensor placesOfTrue(Converter &b, Tensor mask) {
  return placesOfTrue(b, mask, b.countIn(mask.toIndex().sum(0), mask.size(0)));
}

/// The index along each dimension of `shape`, for places that count through it.
Tensors unravel(Converter &b, Tensor places, const Shape &shape) {
  Tensors indices;
  for (auto [size, stride] : llvm::zip(shape, shape.strides()))
    indices.push_back(fmod(places / b.number(stride), b.number(size)));
  return indices;
}

Results nonZero(const Node &node) {
  Tensor x = node.input(0);
  Tensor places = placesOfTrue(node.b, x.flatten().toBool());
  return x.rank() == 0 ? places.unsqueeze(0) : stack(unravel(node.b, places, x.shape()), 0);
}

Results compress(const Node &node) {
  Converter &b = node.b;
  Tensor x = node.has("axis") ? node.input(0) : node.input(0).flatten();
  int64_t dim = x.axis(node.integer("axis", 0));
  Tensor mask = node.input(1).expectRank(1).toBool().slice(0, 0, x.size(dim));
  return take(b, x, dim, placesOfTrue(b, mask));
}

Results topK(const Node &node) {
  Converter &b = node.b;
  node.ignore("sorted");
  Tensor x = node.input(0);
  int64_t dim = x.axis(node.integer("axis", -1));
  Size count = b.countIn(node.has("k") ? b.number(node.integer("k")) : node.input(1), x.size(dim));
  auto [values, indices] = sortWithIndices(x, dim, node.flag("largest", true));
  return {b.sliceDim(values, dim, 0, count), b.sliceDim(indices, dim, 0, count).toIndex()};
}

/// The numbers of the rows in lexical order, by a stable sort for each column, from the last.
Tensor lexicalOrder(Converter &b, Tensor rows) {
  Tensor columns = b.number(rows.size(1));
  rows = nonEmpty(b, rows, 1);
  auto sortByColumn = [&](Tensor done, const Tensors &order) {
    Tensor keys = take(b, rows.take(1, columns - 1 - done), 0, order.front());
    return Tensors{
        take(b, order.front(), 0, sortWithIndices(keys, 0, /*descending=*/false).indices)};
  };
  return repeat(b, columns, b.upTo(rows.size(0)), sortByColumn).front();
}

/// The permutation that undoes `order`.
Tensor inverse(Tensor order) {
  return sortWithIndices(order, 0, /*descending=*/false).indices.toIndex();
}

Results unique(const Node &node) {
  Converter &b = node.b;
  Tensor x = node.has("axis") ? node.input(0) : node.input(0).flatten();
  int64_t dim = x.axis(node.integer("axis", 0));
  Tensor rows = x.moveDim(dim, 0).unsqueeze(1).flatten(1);
  Tensor order = lexicalOrder(b, rows), sorted = take(b, rows, 0, order);
  Tensor differs = notEqual(sorted, padDim(sorted, 0, 1, -1)).max(1).squeeze(1);
  Tensor isFirst = differs | equal(differs.indicesAlong(0), 0);

  // For each distinct row: where its run in the sorted ones begins and ends.
  Tensor begins = placesOfTrue(b, isFirst);
  Tensor counts = padDim(begins, 0, -1, 1, b.number(rows.size(0))) - begins;
  Tensor firsts = take(b, order, 0, begins);
  Tensor numbers = take(b, runningTotal(Kind::Add, isFirst.toIndex(), 0) - 1, 0, inverse(order));
  if (!node.flag("sorted", true)) {
    auto [ascending, byPlace] = sortWithIndices(firsts, 0, /*descending=*/false);
    firsts = ascending;
    counts = take(b, counts, 0, byPlace);
    numbers = take(b, inverse(byPlace), 0, numbers);
  }
  return {take(b, x, dim, firsts), firsts, numbers, counts};
}

/// Where boxes begin and end along one side of the image.
struct Extent {
  Tensor low, high;
};
/// Each coordinate is a tensor of its own, so that a kernel's lanes are different boxes.
using Boxes = std::array<Extent, 2>;

Tensor areaOf(const Boxes &boxes) {
  return (boxes[0].high - boxes[0].low) * (boxes[1].high - boxes[1].low);
}

/// The area that two share, over that of their union. It is 0 if either is empty.
Tensor overlap(const Boxes &first, const Boxes &second) {
  Boxes shared;
  for (auto [both, one, other] : llvm::zip(shared, first, second))
    both = {maximum(one.low, other.low), minimum(one.high, other.high)};
  Tensor meets = (shared[0].low < shared[0].high) & (shared[1].low < shared[1].high);
  Tensor area = areaOf(shared);
  return where(meets, area / (areaOf(first) + areaOf(second) - area), 0);
}

/// All classes of all images choose their boxes at once, each from its candidates, which are first
/// moved together. A step takes each class's best box, and drops those that overlap it.
Results suppress(const Node &node) {
  Converter &b = node.b;
  Tensor numbers = floatsOf(node.input(0)).expectRank(3),
         scores = floatsOf(node.input(1)).expectRank(3);
  need(demandEqual(numbers.shape(), {scores.size(0), scores.size(2), 4}), "a box for each score");
  Tensor most = node.optionalInput(2) ? node.scalarInput(2).toIndex() : b.number(0);
  Tensor threshold = node.optionalInput(3) ? node.scalarInput(3) : scalarLike(scores, 0);
  b.check((threshold >= 0) & (threshold <= 1), "has the overlap {0}, which is not from 0 to 1",
          {threshold});
  Tensor isCandidate = node.optionalInput(4) ? scores > node.scalarInput(4) : ~isNaN(scores);

  // One more than any class has, so that each has something to take.
  Tensor counts = isCandidate.toIndex().sum(2);
  Size width = b.countIn(maximum(counts.flatten().max(0), 0), scores.size(2)) + 1;
  Tensor candidates = placesOfTrue(b, isCandidate, width);
  scores = takeAlong(nonEmpty(b, scores, 2), 2, candidates);
  Tensor images = b.iota(candidates.shape(), 0, b.i64());
  numbers = nonEmpty(b, numbers, 1).gather({images, candidates}, {0, 1}, {1, 1, 4}).flatten(3);
  Boxes boxes;
  for (auto [side, extent] : llvm::enumerate(boxes)) {
    Tensor first = numbers.slice(3, side, side + 1).squeeze(3);
    Tensor second = numbers.slice(3, side + 2, side + 3).squeeze(3);
    extent = node.flag("center_point_box") ? Extent{first - second / 2, first + second / 2}
                                           : Extent{minimum(first, second), maximum(first, second)};
  }

  enum : uint8_t { Step, IsLeft, Chosen };
  auto goesOn = [&](ValueRange state) {
    Tensor isAnyLeft = Tensor(b, state[IsLeft]).flatten().max(0).reshape({});
    return asValues(isAnyLeft & (Tensor(b, state[Step]) < most));
  };
  auto chooseBest = [&](ValueRange state) {
    Tensor step(b, state[Step]), isLeft(b, state[IsLeft]), slots = isLeft.indicesAlong(2);
    Tensor isBest = isLeft & equal(scores, where(isLeft, scores, -INFINITY).max(2));
    Tensor best = where(isBest, slots, sizeLike(slots, width - 1)).min(2);
    Boxes winner = boxes;
    for (auto &[low, high] : winner) {
      low = takeAlong(low, 2, best);
      high = takeAlong(high, 2, best);
    }
    Tensor stays = isLeft & notEqual(slots, best) & ~(overlap(boxes, winner) > threshold);
    Tensor box = where(isLeft.max(2), takeAlong(candidates, 2, best), -1);
    return asValues({step + 1, stays, Tensor(b, state[Chosen]).scatter(step, 2, box)});
  };
  Tensor isUsed = candidates.indicesAlong(2).toIndex() < counts;
  Tensor none = b.number(-1).broadcastTo(candidates.shape());
  Tensor chosen(b, b.whileLoop(asValues({b.number(0), isUsed, none}), goesOn, chooseBest)[Chosen]);

  Tensor places = placesOfTrue(b, chosen.flatten() >= 0);
  Tensors indices = unravel(b, places, chosen.shape());
  indices.back() = take(b, chosen.flatten(), 0, places);
  return stack(indices, 1);
}

} // namespace

Rules selectionRules() {
  return {
      {"NonZero", nonZero}, {"Compress", compress},          {"TopK", topK},
      {"Unique", unique},   {"NonMaxSuppression", suppress},
  };
}

} // namespace tenon::onnx
