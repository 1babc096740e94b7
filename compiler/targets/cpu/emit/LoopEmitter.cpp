#include "compiler/targets/cpu/emit/LoopEmitter.h"

#include "compiler/targets/cpu/fuse/Cost.h"

using namespace mlir;

namespace tenon::cpu {

SmallVector<Index> countersOf(Indexer &indexer, Expr iteration, const Axes &extents) {
  SmallVector<Index> counters(extents.size());
  Index rest(iteration, extents.product());
  for (auto [extent, counter] : llvm::reverse(llvm::zip(extents, counters))) {
    Indexer::Division division = indexer.divide(rest, extent);
    counter = division.remainder;
    rest = division.quotient;
  }
  return counters;
}

void forEachOfTask(Code &code, Expr task, Size perTask, Size total, function_ref<void(Expr)> body) {
  if (perTask == 1)
    return body(task);
  Expr begin = task * perTask;
  code.loop(begin, (begin + perTask).atMost(total), body);
}

void LoopEmitter::distribute(const Axes &extents, function_ref<void(ArrayRef<Index>)> body) {
  Size total = extents.product();
  auto writeBody = [&](Expr iteration) { body(countersOf(indexer, iteration, extents)); };
  if (wantedTasks == 1 && total != 1) {
    code.loop(code.integer(0), code.size(total), writeBody);
    return;
  }
  // A small call of a symbolic nest stays on one thread.
  tasks = select(wantedTasks > 1, total, 1);
  forEachOfTask(code, task, select(wantedTasks > 1, 1, total), total, writeBody);
}

void LoopEmitter::chooseVariant(Claim claim, Variant ifTrue, Variant ifFalse) {
  LoopEmitter first = *this, second = *this;
  code.when(claim, [&] { ifTrue(first); }, [&] { ifFalse(second); });
  tasks = select(claim, first.tasks, second.tasks);
  scratch.usedBytes = max(first.scratch.usedBytes, second.scratch.usedBytes);
}

void LoopEmitter::forEach(Size extent, function_ref<void(const Index &)> body) {
  if (extent == 1)
    body(0);
  else if (extent != 0)
    code.loop(code.integer(0), code.size(extent), [&](Expr i) { body(Index(i, extent)); });
}

Exprs LoopEmitter::accumulateTail(Size extent, int64_t step, int64_t piece, const Exprs &values,
                                  Tail body) {
  Size rest = extent % step;
  Size begin = extent - rest;
  if (rest.isStatic())
    return rest == 0 ? values : body(begin, rest, values);

  Size pieces = ceilDiv(extent, piece);
  auto writePiece = [&](Expr number, const Exprs &carried) {
    if (divides(piece, extent))
      return body(Index(number, pieces) * piece, piece, carried);
    Expr start = number * piece;
    Size count = code.toSize((code.size(extent) - start).atMost(piece), {piece, extent});
    return body(Index(start, extent - count + 1), count, carried);
  };
  return code.loop(code.size(begin / piece), code.size(pieces), values, writePiece);
}

void LoopEmitter::forEachTile(Size extent, int64_t step, int64_t piece, const Chunk &chunk,
                              function_ref<void(const Index &, Size)> body) {
  Size wholeTiles = extent / step;
  bool hasTail = !divides(step, extent);
  auto writeWhole = [&](const Index &number) { body(number * step, step); };
  auto writeTail = [&] {
    accumulateTail(extent, step, piece, {}, [&](const Index &start, Size count, const Exprs &) {
      body(start, count);
      return Exprs();
    });
  };

  if (chunk.tiles == Chunk().tiles || surely(chunk.tiles >= ceilDiv(extent, step))) {
    forEach(wholeTiles, writeWhole);
    writeTail();
    return;
  }

  Expr begin = indexer.scalar(chunk.number * chunk.tiles);
  Expr end = begin + chunk.tiles;
  if (chunk.tiles == 1 && !hasTail) {
    writeWhole(Index(begin, wholeTiles));
    return;
  }
  code.loop(begin, end.atMost(wholeTiles), [&](Expr i) { writeWhole(Index(i, wholeTiles)); });
  if (hasTail)
    code.when(end.gt(wholeTiles), writeTail);
}

void LoopEmitter::forEachTileOfVectors(const Axes &axes, const Tiling &tiling,
                                       function_ref<void(ArrayRef<VectorSpan>)> body) {
  size_t rank = axes.size();
  Axes strides = axes.strides();
  Dims steps(rank, 1);
  steps.back() = tiling.width;
  if (rank > 1)
    steps[rank - 2] = tiling.rows;

  // Outer axes are cut into chunks until there are enough. For 100 tasks, 3 x 1000 tiles become 3
  // chunks of 1 along the first axis, times 33 chunks of 31 along the second.
  SmallVector<Chunk> chunks(rank);
  Axes chunkCounts;
  Size wanted = tiling.isParallel ? wantedTasks : 1;
  // Static inner loops keep their constant bounds, unless they may have work for several tasks.
  Size innerCycles = nest.cycles;
  for (size_t axis = 0; axis < rank && possibly(wanted > 1); ++axis) {
    if (!wanted.isStatic() && axis > 0 && axes.drop_front(axis).isStatic() &&
        taskCountFor(innerCycles.typical()) == 1)
      break;
    Size tiles = ceilDiv(axes[axis], steps[axis]);
    chunks[axis].tiles = ceilDiv(tiles, max(wanted, 1));
    chunkCounts.push_back(ceilDiv(tiles, chunks[axis].tiles));
    wanted /= tiles;
    innerCycles = innerCycles.typical() / std::max<int64_t>(tiles.typical(), 1);
  }

  // Writes the loops from `axis` on. `rows` is the tile's extent along the axis before it.
  std::function<void(size_t, const Index &, int64_t)> writeLoops;
  writeLoops = [&](size_t axis, const Index &outer, int64_t rows) {
    int64_t piece = axis + 1 < rank ? 1 : std::min<int64_t>(lanes, tiling.width);
    forEachTile(axes[axis], steps[axis], piece, chunks[axis],
                [&](const Index &position, Size count) {
                  Index corner = outer + position * strides[axis];
                  if (axis + 1 < rank) {
                    writeLoops(axis + 1, corner, count.staticValue());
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

Exprs LoopEmitter::accumulate(const Axes &axes, Exprs values, Step step, size_t unrolled,
                              const Index &outer) {
  if (axes.empty())
    return step(outer, std::move(values));
  Size extent = axes.front();
  auto iterate = [&](const Index &position, const Exprs &carried) {
    return accumulate(axes.drop_front(), carried, step, unrolled, outer * extent + position);
  };
  if (axes.size() <= unrolled || extent == 0 || extent == 1) {
    for (int64_t position = 0; position < extent.staticValue(); ++position)
      values = iterate(position, values);
    return values;
  }
  return code.loop(code.integer(0), code.size(extent), values, [&](Expr i, const Exprs &carried) {
    return iterate(Index(i, extent), carried);
  });
}

SmallVector<VectorSpan> LoopEmitter::spansOf(const Index &start, Size size) const {
  if (!size.isStatic())
    return {VectorSpan::from(start, {lanes, size})};
  int64_t count = size.staticValue();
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

void LoopEmitter::storeRootRange(const Index &start, Size size, ArrayRef<Expr> anchorValues) {
  if (!size.isStatic())
    return storeRoot(spansOf(start, size).front(), nest.anchor ? anchorValues.front() : Expr());
  int64_t count = size.staticValue();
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
