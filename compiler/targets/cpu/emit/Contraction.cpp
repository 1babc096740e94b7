// The emitter of batched matmuls, and so of convolutions, whose left side is a view of windows.
// Blocking.h shows the loops, and defines tile, panel, block and chunk.
#include "compiler/codegen/Convert.h"
#include "compiler/targets/cpu/Attributes.h"
#include "compiler/targets/cpu/emit/Blocking.h"
#include "compiler/targets/cpu/emit/Instructions.h"
#include "compiler/targets/cpu/emit/LoopEmitter.h"

using namespace mlir;

namespace tenon::cpu {
namespace {

/// How many steps along K are written out together, which spares most of the loop's own
/// instructions.
constexpr int64_t unrolledSteps = 4;
/// An inner loop over K of up to this many steps is written out whole: the 9 taps of 3 x 3.
constexpr int64_t maxUnrolledLoop = 9;
/// Weights of more than this share of the cache are prefetched. Smaller ones may still be there.
constexpr int64_t smallWeightsPerCache = 32;

/// How many elements of K a step takes. A dot-product instruction takes 32 bits of them.
int64_t groupSizeOf(ttir::DotGeneralOp op) {
  return op->hasAttr(groupedAttr) ? 4 / info(elementOf(op.getLhs())).bytes() : 1;
}

/// The loops over the steps along K that need the fewest divisions.
Axes splitK(ttir::DotGeneralOp op, ElementEmitter &elements) {
  int64_t group = groupSizeOf(op);
  Size batches = shapeOf(op)[0], m = shapeOf(op)[1], n = shapeOf(op)[2];
  Size k = shapeOf(op.getRhs())[1] / group;
  enum : uint8_t { Batch, Row, Step, Column };
  SmallVector<Axes> axes = {{batches}, {m}, {k}, {n}};
  splitAxes(elements, axes, [&](ElementEmitter &draft, ArrayRef<Index> at) {
    Index lhsStep = (at[Batch] * m + at[Row]) * k + at[Step];
    draft.get(op.getLhs(), lhsStep * group + Index::lane(group), group);
    if (!op->hasAttr(packedAttr))
      draft.get(op.getRhs(), (at[Batch] * k + at[Step]) * group * n + at[Column], /*lanes=*/1);
  });
  return axes[Step];
}

/// The part of the nest's matmul that `loops` computes: whole batches, or some rows of one.
Matmul describeMatmul(LoopEmitter &loops) {
  ttir::DotGeneralOp op = loops.nest.dot();
  Type accumulator = accumulatorType(elementOf(op));
  Size n = shapeOf(op)[2];
  Size rows = loops.size / n;
  Size m = divides(shapeOf(op)[1], rows) ? shapeOf(op)[1] : rows;
  bool needsConversion = groupSizeOf(op) == 1 && elementOf(op.getRhs()) != accumulator;
  return {.batches = loops.size / (m * n),
          .m = m,
          .n = n,
          .kAxes = splitK(op, loops.elements),
          .elementBytes = info(accumulator).bytes(),
          .isRhsPacked = op->hasAttr(packedAttr),
          .isRhsReady = op->hasAttr(packedAttr) && !needsConversion};
}

class Contraction {
public:
  Contraction(LoopEmitter &loops, const Matmul &matmul, const RegisterTile &tile)
      : loops(loops), code(loops.code), elements(loops.elements), indexer(loops.indexer),
        op(loops.nest.dot()), element(elementOf(op)), accumulator(accumulatorType(element)),
        matmul(matmul), n(matmul.n), k(matmul.k()), group(groupSizeOf(op)), tile(tile),
        blocking(plannedMatmul(), tile, loops.target.cacheBytes, loops.wantedTasks) {}

  void emit() {
    loops.lanes = tile.lanes;
    if (blocking.copiesBlocks)
      blockCopy = loops.scratch.take(accumulator, blocking.blockSteps * tile.width);
    if (blocking.blocks != 1)
      partialSums =
          loops.scratch.take(accumulator, blocking.mostChunkTiles() * tile.rows * tile.width);

    // The chunks are counted either outside the panels or inside them.
    Size outerChunks = select(blocking.sharesPanels, 1, blocking.chunks);
    Size innerChunks = select(blocking.sharesPanels, blocking.chunks, 1);
    loops.distribute(
        {matmul.batches, outerChunks, blocking.panels, innerChunks}, [&](ArrayRef<Index> at) {
          emitTask(/*batchNumber=*/at[0], /*panel=*/at[2], /*chunkNumber=*/at[1] + at[3]);
        });
  }

private:
  /// How a step multiplies groups of narrow elements.
  enum class Products : uint8_t { ByInstruction, InF32 };

  /// The variant for one row needs no blocks, unless it would then gather the right side.
  Matmul plannedMatmul() {
    Matmul planned = matmul;
    if (!matmul.m.isStatic() && surely(matmul.m <= 1) && (matmul.isRhsReady || !isRhsTransposed()))
      planned.m = 1;
    return planned;
  }

  //===--- The loops, from the outside in ---===//

  void emitTask(const Index &batchNumber, const Index &panel, const Index &chunkNumber) {
    firstRow = indexer.divide(loops.first, n).quotient + batchNumber * matmul.m;
    batch = indexer.divide(firstRow, shapeOf(op)[1]).quotient;
    chunk = {.number = chunkNumber, .tiles = blocking.chunkTiles};
    // The last panel may be narrower, and then has code of its own.
    Chunk onePanel{.number = panel, .tiles = 1};
    loops.forEachTile(n, tile.width, tile.lanes, onePanel, [&](const Index &start, Size count) {
      firstColumn = start;
      columnCount = count;
      columns = loops.spansOf(0, count);
      loops.forEach(blocking.blocks, [&](const Index &number) { emitBlock(number); });
    });
  }

  void emitBlock(const Index &number) {
    block = number;
    if (blockCopy) {
      blockCopy->first = block * (blocking.blockSteps * tile.width);
      if (isRhsTransposed())
        copyBlockTransposed();
      else
        copyBlock();
    }
    if (matmul.m.isStatic())
      emitTiles();
    else
      emitOverlappingTiles();
  }

  void emitTiles() {
    loops.forEachTile(matmul.m, tile.rows, /*piece=*/1, chunk, [&](const Index &row, Size height) {
      tileInChunk = indexer.divide(row, tile.rows).quotient - chunk.number * chunk.tiles;
      emitTile(row, height.staticValue());
    });
  }

  /// Symbolic rows fill at least one tile. The last tile ends with them, and so repeats some rows
  /// of the one before it, with the same bits. That costs less than a lower tile, which would wait
  /// for its few sums, and needs no code of its own.
  void emitOverlappingTiles() {
    loops.forEachTile(
        blocking.rowTiles, /*step=*/1, /*piece=*/1, chunk, [&](const Index &number, Size) {
          tileInChunk = number - chunk.number * chunk.tiles;
          emitTile(indexer.clamp(number * tile.rows, matmul.m - tile.rows + 1), tile.rows);
        });
  }

  /// A tile's sums are listed row by row, with a vector for each of `columns`.
  void emitTile(const Index &row, int64_t height) {
    Exprs sums = sumThroughBlock(row, height, Products::ByInstruction);
    bool multipliesBf16 = group > 1 && accumulator.isF32();
    if (multipliesBf16) {
      auto sumAgain = [&] { return sumThroughBlock(row, height, Products::InF32); };
      sums = code.choose(mayHaveFlushed(sums), sumTypes(height), sumAgain, [&] { return sums; });
    }
    if (!partialSums) {
      storeResults(row, height, sums);
      return;
    }
    Expr isLastBlock = indexer.scalar(block).eq(blocking.blocks - 1);
    code.when(
        isLastBlock, [&] { storeResults(row, height, sums); },
        [&] { storePartialSums(height, sums); });
  }

  /// The tile's sums over all blocks up to the current one.
  Exprs sumThroughBlock(const Index &row, int64_t height, Products products) {
    bool prefetches = op->hasAttr(packedAttr) &&
                      staticBytesOf(op.getRhs()) > loops.target.cacheBytes / smallWeightsPerCache;
    // One row reads its weights in order, which Zen 3 follows 7% faster if it is left alone.
    if (blocking.rowTiles == 1 && height == 1 && loops.target.name == "znver3")
      prefetches = false;
    return forEachStep(initialSums(height), [&](const Index &step, const Exprs &sums) {
      if (prefetches)
        prefetchWeights(step);
      Exprs rhs =
          llvm::map_to_vector(columns, [&](const VectorSpan &span) { return loadRhs(step, span); });
      Exprs next;
      for (auto [number, sum] : llvm::enumerate(sums)) {
        int64_t rowInTile = number / columns.size();
        next.push_back(addStep(sum, row + rowInTile, step, rhs[number % columns.size()], products));
      }
      return next;
    });
  }

  /// Loops over the steps along K of the current block.
  Exprs forEachStep(const Exprs &values, LoopEmitter::Step body) {
    Axes axes = matmul.kAxes;
    Size blockIterations = blocking.blockIterations;
    if (axes.size() == 1 && !k.isStatic())
      return forEachSymbolicStep(values, body);
    // The variants for few rows wait for memory or for their sums, and not for the loop.
    bool isWorthUnrolling = matmul.m.isStatic() || tile.rows > fewRows;
    if (isWorthUnrolling && possibly(axes.back() > unrolledSteps) &&
        divides(unrolledSteps, axes.back())) {
      if (axes.size() == 1)
        blockIterations /= unrolledSteps;
      axes.back() /= unrolledSteps;
      axes.push_back(unrolledSteps);
    }
    size_t unrolledAxes =
        axes.size() > 1 && axes.back().isStatic() && surely(axes.back() <= maxUnrolledLoop) ? 1 : 0;
    if (blocking.blocks == 1)
      return loops.accumulate(axes, values, body, unrolledAxes);

    Expr begin = indexer.scalar(block * blockIterations);
    Expr end = (begin + blockIterations).atMost(axes.front());
    return code.loop(begin, end, values, [&](Expr counter, const Exprs &carried) {
      Index outer(counter, axes.front());
      return loops.accumulate(axes.drop_front(), carried, body, unrolledAxes, outer);
    });
  }

  /// Steps that are written out together, and then the rest one by one.
  Exprs forEachSymbolicStep(const Exprs &values, LoopEmitter::Step body) {
    Expr begin = indexer.scalar(block * blocking.blockIterations);
    Expr end = (begin + blocking.blockIterations).atMost(k);
    Expr lastRound = end / unrolledSteps;
    auto writeRound = [&](Expr round, const Exprs &carried) {
      return loops.accumulate(unrolledSteps, carried, body, /*unrolled=*/1,
                              Index(round, k / unrolledSteps));
    };
    Exprs sofar = code.loop(begin / unrolledSteps, lastRound, values, writeRound);
    return code.loop(lastRound * unrolledSteps, end, sofar, [&](Expr step, const Exprs &carried) {
      return body(Index(step, k), carried);
    });
  }

  /// Adds one step of one row to a vector of sums.
  Expr addStep(Expr sum, const Index &row, const Index &step, Expr rhs, Products products) {
    Index at = ((firstRow + row) * k + step) * group;
    int lanes = sum.lanes();
    if (group == 1)
      return multiplyAdd(accumulator, loadFactor(op.getLhs(), at, lanes), rhs, sum, k);

    // As one word, the group is loaded and broadcast by one instruction.
    Expr factors = elements.get(op.getLhs(), at + Index::lane(group), group);
    Expr word = code.firstLane(factors.regroup(code.getI32Type()));
    Expr lhs = code.splat(word, lanes).regroup(rhs.element());
    if (products == Products::InF32)
      return addPairsInF32(sum, lhs, rhs);
    return addNarrowProducts(loops.target, sum, lhs, rhs);
  }

  /// Whether what the bf16 instruction has flushed could matter in any of a tile's sums. With the
  /// weights that it is given, each term loses less than 2^-106.
  Expr mayHaveFlushed(const Exprs &sums) {
    constexpr double safeSum = 0x1p-64;
    Expr isAnyTiny = code.boolean(false);
    for (auto [column, span] : llvm::enumerate(columns)) {
      Expr isTiny = sums[column].abs().lt(safeSum);
      for (size_t below = column + columns.size(); below < sums.size(); below += columns.size())
        isTiny = isTiny | sums[below].abs().lt(safeSum);
      isAnyTiny = isAnyTiny | code.anyLane(isTiny & code.activeLanes(span.lanes));
    }
    return isAnyTiny;
  }

  //===--- The operands ---===//

  /// Elements of either side, in the accumulator's type.
  Expr loadFactor(Value tensor, const Index &at, Lanes lanes) {
    Expr value = elements.get(tensor, at, lanes);
    // The layout pass has converted the left side.
    if (tensor == op.getLhs() && elementOf(tensor) == accumulator)
      return value;
    Expr rounded = convert(value, elementOf(tensor), element);
    return convert(rounded, element, accumulator);
  }

  /// Of the panel's first column at a step.
  Index rhsIndex(const Index &step) const { return (batch * k + step) * group * n + firstColumn; }

  /// From where the right side lies in rows. The rows of a group become the parts of one word.
  Expr readRhs(const Index &step, const VectorSpan &span) {
    Index at = rhsIndex(step) + span.at;
    if (group == 1)
      return loadFactor(op.getRhs(), at, span.lanes);
    int64_t bits = 32 / group;
    Expr words = code.zero(code.vectorOf(code.getI32Type(), span.lanes));
    for (int64_t row = 0; row < group; ++row) {
      Expr factors = elements.get(op.getRhs(), at + row * n, span.lanes);
      words = words | (factors.resize(bits, /*isSigned=*/true).resize(32) << (row * bits));
    }
    return words;
  }

  /// One vector of the panel's columns at a step.
  Expr loadRhs(const Index &step, const VectorSpan &span) {
    if (blockCopy || group == 1 || !matmul.isRhsPacked) {
      Expr lanes = blockCopy ? blockCopy->load(indexer, step * tile.width + span.at, span.lanes)
                             : readRhs(step, span);
      return group == 1 ? lanes : lanes.regroup(code.getIntegerType(32 / group));
    }

    // Groups are read as they are packed, under the views: [batch, panel, step, column, group].
    Size width = min(tile.panelWidth, n);
    Size columnInPanel = span.start().offset % width;
    Index panelColumn = firstColumn + span.start() - columnInPanel;
    Index panelStart = (batch * roundUp(n, width) + panelColumn) * k;
    Index firstGroup = panelStart + step * width + columnInPanel;
    VectorSpan factors = VectorSpan::from(firstGroup * group, span.lanes.most * group);
    Expr stored = elements.get(skipViews(op.getRhs()), factors.at, factors.lanes);
    bool areWidened = elementOf(op.getLhs()).isInteger(16);
    return areWidened ? convert(stored, elementOf(op.getRhs()), elementOf(op.getLhs())) : stored;
  }

  /// Whether the right side's elements adjoin along K rather than N, in whole vectors.
  bool isRhsTransposed() {
    if (group > 1 || matmul.kAxes.size() != 1 || !divides(tile.lanes, k))
      return false;
    enum : uint8_t { Batch, Step, Column };
    SmallVector<Axes> axes = {{shapeOf(op)[0]}, {k}, {n}};
    auto gathersAlong = [&](size_t along, int lanes) {
      auto read = [&](ElementEmitter &draft, ArrayRef<Index> at) {
        draft.get(op.getRhs(), (at[Batch] * k + at[Step]) * n + at[Column], lanes);
      };
      return countGathers(elements, axes, along, lanes, read);
    };
    return gathersAlong(Column, std::clamp<int64_t>(n.typical(), 1, tile.lanes)) >
           gathersAlong(Step, tile.lanes);
  }

  void copyBlock() {
    forEachStep({}, [&](const Index &step, const Exprs &) {
      for (const VectorSpan &span : columns)
        blockCopy->store(indexer, step * tile.width + span.at, span.lanes, readRhs(step, span));
      return Exprs();
    });
  }

  void copyBlockTransposed() {
    Size blockSquares = blocking.blockSteps / tile.lanes;
    Size allSquares = k / tile.lanes;
    Expr begin = indexer.scalar(block * blockSquares);
    Expr end = (begin + blockSquares).atMost(allSquares);
    code.loop(begin, end, [&](Expr square) {
      for (const VectorSpan &span : columns)
        copySquare(Index(square, allSquares) * tile.lanes, span);
    });
  }

  /// Loads a vector along K for each column of `span`, and transposes those in registers.
  void copySquare(const Index &firstStep, const VectorSpan &span) {
    int lanes = tile.lanes;
    Index steps = firstStep + Index::lane(lanes);
    Exprs byColumn;
    for (int lane = 0; lane < lanes; ++lane) {
      // Past the last column, that one is repeated.
      Index column = span.start() + min(lane, span.lanes.count - 1);
      byColumn.push_back(loadFactor(op.getRhs(), rhsIndex(steps) + column, lanes));
    }
    Exprs byStep = code.transpose(byColumn);
    for (auto [step, value] : llvm::enumerate(byStep)) {
      Index start = (firstStep + step) * tile.width + span.start();
      blockCopy->store(indexer, start + Index::lane(lanes), lanes, value);
    }
  }

  /// Weights come from memory. While a chunk's tiles pass over one block, each asks for its share
  /// of the next, a little at each step. A single tile just asks for what lies some way ahead.
  void prefetchWeights(const Index &step) {
    int64_t stepBytes = tile.panelWidth * group * info(elementOf(op.getRhs())).bytes();
    Size shareBytes = ceilDiv(stepBytes, blocking.chunkTiles);
    Size leadBytes = blocking.rowTiles == 1 ? streamingLead : blocking.blockSteps * stepBytes;
    Index blockStart = block * blocking.blockSteps;
    Index stepsSoFar = tileInChunk * blocking.blockSteps + step - blockStart;
    Index ahead = stepsSoFar * shareBytes + leadBytes;

    // Of the steps that are written out together, one in a few asks for the line of them all. A
    // symbolic number of tiles gets as many instructions as two would need.
    int64_t mostBytes = shareBytes.isStatic() ? shareBytes.staticValue() : (stepBytes + 1) / 2;
    int64_t stepsPerLine = std::clamp<int64_t>(cacheLineBytes / mostBytes, 1, unrolledSteps);
    if (!divides(stepsPerLine, step.offset))
      return;
    for (int64_t column = 0; column < columnCount.staticValue(); column += tile.panelWidth)
      for (int64_t line = 0; line < mostBytes; line += cacheLineBytes)
        elements.prefetch(op.getRhs(), rhsIndex(blockStart) + column, ahead + line);
  }

  //===--- A tile's sums ---===//

  SmallVector<Type> sumTypes(int64_t height) {
    SmallVector<Type> types;
    for (int64_t row = 0; row < height; ++row)
      for (const VectorSpan &span : columns)
        types.push_back(code.vectorOf(registerType(accumulator), span.lanes));
    return types;
  }

  /// Where each sum lies in `partialSums`, which holds the chunk's rows of the panel.
  SmallVector<VectorSpan> partialSpans(int64_t height) {
    Index rowInChunk = tileInChunk * tile.rows;
    SmallVector<VectorSpan> spans;
    for (int64_t rowInTile = 0; rowInTile < height; ++rowInTile)
      spans.append(loops.spansOf((rowInChunk + rowInTile) * tile.width, columnCount));
    return spans;
  }

  /// Zeros, or the sums of the earlier blocks.
  Exprs initialSums(int64_t height) {
    SmallVector<Type> types = sumTypes(height);
    Exprs zeros = llvm::map_to_vector(types, [&](Type type) { return code.zero(type); });
    if (!partialSums)
      return zeros;
    auto loadPartialSums = [&]() -> Exprs {
      return llvm::map_to_vector(partialSpans(height), [&](const VectorSpan &span) {
        return partialSums->load(indexer, span.at, span.lanes);
      });
    };
    Expr isFirstBlock = indexer.scalar(block).eq(0);
    return code.choose(isFirstBlock, types, [&] { return zeros; }, loadPartialSums);
  }

  void storePartialSums(int64_t height, const Exprs &sums) {
    for (auto [span, sum] : llvm::zip_equal(partialSpans(height), sums))
      partialSums->store(indexer, span.at, span.lanes, sum);
  }

  void storeResults(const Index &row, int64_t height, ArrayRef<Expr> sums) {
    for (int64_t rowInTile = 0; rowInTile < height; ++rowInTile) {
      Exprs results;
      for (Expr sum : sums.slice(rowInTile * columns.size(), columns.size()))
        results.push_back(convert(sum, accumulator, element));
      Index start = (firstRow + row + rowInTile) * n + firstColumn;
      loops.storeRootRange(start, columnCount, results);
    }
  }

  LoopEmitter &loops;
  Code &code;
  ElementEmitter &elements;
  Indexer &indexer;
  ttir::DotGeneralOp op;
  Type element, accumulator;
  Matmul matmul;
  /// There are `k` steps, of `group` elements each.
  Size n, k;
  int64_t group;
  RegisterTile tile;
  Blocking blocking;
  /// In scratch, where `blocking` needs them.
  std::optional<Buffer> blockCopy, partialSums;

  // Where the code that is being written stands. `firstRow` counts through all batches, and the
  // rows of tiles count from it.
  Index batch, firstRow, firstColumn, block, tileInChunk;
  Chunk chunk;
  /// The panel's columns, and their vectors, which count from `firstColumn`.
  Size columnCount = 0;
  SmallVector<VectorSpan> columns;
};

/// Writes the matmul once for each of `tiles`. A call takes the first that its rows fill.
void emitVariants(LoopEmitter &loops, const Matmul &matmul, ArrayRef<RegisterTile> tiles) {
  if (tiles.size() == 1) {
    Contraction(loops, matmul, tiles.front()).emit();
    return;
  }
  loops.chooseVariant(
      matmul.m >= tiles.front().rows,
      [&](LoopEmitter &tall) { emitVariants(tall, matmul, tiles.take_front()); },
      [&](LoopEmitter &lower) { emitVariants(lower, matmul, tiles.drop_front()); });
}

} // namespace

void emitContraction(LoopEmitter &loops) {
  Matmul matmul = describeMatmul(loops);
  ttir::DotGeneralOp op = loops.nest.dot();
  if (matmul.m.isStatic())
    emitVariants(loops, matmul, chooseRegisterTile(op, loops.target, matmul.m.staticValue()));
  else
    emitVariants(loops, matmul, chooseRegisterTiles(op, loops.target));
}

} // namespace tenon::cpu
