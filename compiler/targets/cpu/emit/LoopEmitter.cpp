#include "compiler/targets/cpu/emit/LoopEmitter.h"

#include "compiler/targets/cpu/fuse/Cost.h"

#include "mlir/Dialect/Utils/IndexingUtils.h"

using namespace mlir;
using llvm::divideCeil;

namespace tenon::cpu {

void LoopEmitter::distribute(ArrayRef<int64_t> extents, function_ref<void(ArrayRef<Index>)> body) {
  int64_t total = llvm::product_of(extents);
  auto writeBody = [&](Expr number) {
    SmallVector<Index> counters(extents.size());
    Index rest(number, total);
    for (auto [extent, counter] : llvm::reverse(llvm::zip(extents, counters))) {
      Indexer::Division division = indexer.divide(rest, extent);
      counter = division.remainder;
      rest = division.quotient;
    }
    body(counters);
  };
  if (wantedTasks == 1 && total > 1) {
    code.loop(code.integer(0), code.integer(total), writeBody);
  } else {
    tasks = total;
    writeBody(task);
  }
}

void LoopEmitter::forEach(int64_t extent, function_ref<void(const Index &)> body) {
  if (extent == 1)
    body(0);
  else if (extent > 1)
    code.loop(code.integer(0), code.integer(extent), [&](Expr i) { body(Index(i, extent)); });
}

void LoopEmitter::forEachTile(int64_t extent, int64_t step, const Chunk &chunk,
                              function_ref<void(const Index &, int64_t)> body) {
  int64_t wholeTiles = extent / step;
  int64_t tail = extent % step;
  auto writeWhole = [&](const Index &number) { body(number * step, step); };
  auto writeTail = [&] { body(wholeTiles * step, tail); };
  if (chunk.tiles >= int64_t(divideCeil(extent, step))) {
    forEach(wholeTiles, writeWhole);
    if (tail > 0)
      writeTail();
    return;
  }

  Expr begin = indexer.scalar(chunk.number * chunk.tiles);
  Expr end = begin + chunk.tiles;
  if (chunk.tiles == 1 && tail == 0) {
    writeWhole(Index(begin, wholeTiles));
    return;
  }
  code.loop(begin, end.atMost(wholeTiles), [&](Expr i) { writeWhole(Index(i, wholeTiles)); });
  if (tail > 0)
    code.when(end.gt(wholeTiles), writeTail);
}

void LoopEmitter::forEachTileOfVectors(const Axes &axes, const Tiling &tiling,
                                       function_ref<void(ArrayRef<VectorSpan>)> body) {
  size_t rank = axes.size();
  Axes strides = computeStrides(axes);
  Axes steps(rank, 1);
  steps.back() = tiling.width;
  if (rank > 1)
    steps[rank - 2] = tiling.rows;

  // Outer axes are cut into chunks until there are enough. For 100 tasks, 3 x 1000 tiles become 3
  // chunks of 1 along the first axis, times 33 chunks of 31 along the second.
  SmallVector<Chunk> chunks(rank);
  Axes chunkCounts;
  int64_t wanted = tiling.isParallel ? wantedTasks : 1;
  for (size_t axis = 0; axis < rank && wanted > 1; ++axis) {
    int64_t tiles = divideCeil(axes[axis], steps[axis]);
    chunks[axis].tiles = divideCeil(tiles, wanted);
    chunkCounts.push_back(divideCeil(tiles, chunks[axis].tiles));
    wanted /= tiles;
  }

  // Writes the loops from `axis` on. `rows` is the tile's extent along the axis before it.
  std::function<void(size_t, const Index &, int64_t)> writeLoops;
  writeLoops = [&](size_t axis, const Index &outer, int64_t rows) {
    forEachTile(axes[axis], steps[axis], chunks[axis], [&](const Index &position, int64_t count) {
      Index corner = outer + position * strides[axis];
      if (axis + 1 < rank) {
        writeLoops(axis + 1, corner, count);
        return;
      }
      SmallVector<VectorSpan> spans;
      for (int64_t row = 0; row < rows; ++row)
        spans.append(spansOf(corner + row * axes.back(), count));
      body(spans);
    });
  };
  auto writeTask = [&](ArrayRef<Index> chunkNumbers) {
    for (auto [chunk, number] : llvm::zip(chunks, chunkNumbers))
      chunk.number = number;
    writeLoops(/*axis=*/0, tiling.start, /*rows=*/1);
  };
  if (chunkCounts.empty())
    writeTask({});
  else
    distribute(chunkCounts, writeTask);
}

Exprs LoopEmitter::accumulate(ArrayRef<int64_t> axes, Exprs values, Step step, size_t unrolled,
                              const Index &outer) {
  if (axes.empty())
    return step(outer, std::move(values));
  int64_t extent = axes.front();
  auto iterate = [&](const Index &position, const Exprs &carried) {
    return accumulate(axes.drop_front(), carried, step, unrolled, outer * extent + position);
  };
  if (axes.size() <= unrolled || extent <= 1) {
    for (int64_t position = 0; position < extent; ++position)
      values = iterate(position, values);
    return values;
  }
  return code.loop(
      code.integer(0), code.integer(extent), values,
      [&](Expr i, const Exprs &carried) { return iterate(Index(i, extent), carried); });
}

SmallVector<VectorSpan> LoopEmitter::spansOf(const Index &start, int64_t count) const {
  SmallVector<VectorSpan> spans;
  for (int64_t done = 0; done < count; done += lanes)
    spans.push_back(VectorSpan::from(start + done, std::min<int64_t>(lanes, count - done)));
  return spans;
}

void LoopEmitter::storeRoot(const VectorSpan &span, Expr anchorValue) {
  if (nest.anchor)
    elements.setAnchorValue(nest.anchor->getResult(0), anchorValue);
  Expr value = elements.get(nest.result(), span.at, span.lanes);
  results.front().store(indexer, span.at, span.lanes, value);
}

int LoopEmitter::interleaving() const {
  // The cheapest transcendental, whose steps each wait about four cycles for the one before.
  constexpr int longFormula = 32, vectorsInFlight = 4;
  auto isLong = [](Operation *op) { return instructionsOf(op) >= longFormula; };
  return llvm::any_of(nest.ops, isLong) ? vectorsInFlight : 1;
}

void LoopEmitter::storeRootRange(const Index &start, int64_t count, ArrayRef<Expr> anchorValues) {
  int64_t done = 0;
  while (done < count) {
    int64_t wholeVectors = (count - done) / lanes;
    int vectors = std::clamp<int64_t>(llvm::bit_floor<uint64_t>(wholeVectors), 1, interleaving());
    int active = std::min<int64_t>(vectors * lanes, count - done);
    Expr anchorValue;
    if (nest.anchor)
      anchorValue = code.concatenate(anchorValues.slice(done / lanes, vectors));
    storeRoot(VectorSpan::from(start + done, active), anchorValue);
    done += active;
  }
}

} // namespace tenon::cpu
