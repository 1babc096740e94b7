// The emitter of batched matmuls, and so of convolutions, whose left side is a view of windows.
//
// A task takes one panel of the right side and some rows of the left. The panel is cut along K into
// blocks that stay in the core's cache while every tile of rows passes over them. The left side is
// read where it lies, one scalar at a time.
#include "compiler/codegen/Convert.h"
#include "compiler/codegen/Scalar.h"
#include "compiler/targets/cpu/emit/LoopEmitter.h"
#include "compiler/targets/cpu/emit/RegisterTile.h"

using namespace mlir;
using llvm::divideCeil;

namespace tenon::cpu {
namespace {

constexpr int64_t cacheLine = 64;
/// How many steps along K are written out together, and how many if they are a whole loop.
constexpr int64_t unroll = 4, mostUnrolled = 9;

/// Adds to each lane of a sum the products of one group of elements from each side.
using AddGroups = Expr (*)(Expr sum, Expr lhs, Expr rhs);

class Contraction {
public:
  explicit Contraction(Job &job)
      : job(job), code(job.code), elements(job.elements),
        op(cast<ttir::DotGeneralOp>(job.nest.anchor)), element(elementOf(op)),
        accumulator(accumulatorType(element)), n(shapeOf(op)[2]),
        m(std::min(shapeOf(op)[1], job.size / n)),
        group(op->hasAttr(groupedAttr) ? 4 / info(elementOf(op.getRhs())).bytes() : 1),
        k(shapeOf(op.getRhs())[1] / group), tile(op, code.target, m), depth{k} {
    job.lanes = tile.lanes;
    SmallVector<Axes> spaces = {{shapeOf(op)[0]}, {shapeOf(op)[1]}, {k}, {n}};
    elements.refine(spaces, [&](Elements &draft, ArrayRef<Index> at) {
      draft.get(op.getLhs(),
                ((at[0] * shapeOf(op)[1] + at[1]) * k + at[2]) * group + Index::lane(group), group);
      if (!op->hasAttr(packedAttr))
        draft.get(op.getRhs(), (at[0] * k + at[2]) * n + at[3], 1);
    });
    depth = spaces[2];
    plan();
  }

  void emit() {
    int64_t panels = divideCeil(n, tile.width), parts = divideCeil(rowTiles(), tilesPerTask);
    // Weights that outgrow the cache are read once, a panel at a time; otherwise the rows are.
    Axes counts = {job.size / (m * n), isLarge ? panels : parts, isLarge ? parts : panels};
    job.spread(counts, [&](ArrayRef<Index> digits) {
      firstRow = elements.indexer.divide(job.first, n).first + digits[0] * m;
      batch = elements.indexer.divide(firstRow, shapeOf(op)[1]).first;
      rows = {digits[isLarge ? 2 : 1], tilesPerTask};
      job.forEachTile(n, tile.width, {digits[isLarge ? 1 : 2], 1},
                      [&](const Index &start, int64_t count) {
                        column = start;
                        columns = job.piecesOf(0, count);
                        job.forEachTile(blocks, 1, {},
                                        [&](const Index &number, int64_t) { emitBlock(number); });
                      });
    });
  }

private:
  int64_t rowTiles() const { return divideCeil(m, tile.rows); }
  int64_t blockDepth() const { return blockSteps * (k / depth.front()); }

  void plan() {
    int64_t cache = code.target.cacheBytes, bytes = info(accumulator).bytes();
    isLarge = k * n * bytes > cache / 2;
    // With one tile of rows, nothing is used twice.
    blocks = rowTiles() == 1 ? 1 : divideCeil(k * tile.width * bytes, cache / 4);
    blockSteps = divideCeil(depth.front(), blocks);
    if (depth.size() == 1 && blocks > 1)
      blockSteps = llvm::alignTo(blockSteps, tile.lanes);
    blocks = divideCeil(depth.front(), blockSteps);

    bool isReady = op->hasAttr(packedAttr) && (group > 1 || elementOf(op.getRhs()) == accumulator);
    bool copies = !isReady && rowTiles() > 1;
    // Each task copies its panel, so the rows are shared out only if the panels are few.
    constexpr int64_t mostTiles = 256, amplePanels = 16;
    int64_t panels = job.size / (m * n) * divideCeil(n, tile.width);
    int64_t fewestTiles = copies ? (panels < amplePanels ? 64 : mostTiles) : isLarge ? 8 : 1;
    int64_t wanted = divideCeil(job.wantedTasks, panels);
    int64_t parts = std::min<int64_t>(wanted, divideCeil(rowTiles(), fewestTiles));
    tilesPerTask =
        divideCeil(rowTiles(), std::max<int64_t>(parts, divideCeil(rowTiles(), mostTiles)));
    if (copies)
      panel = job.scratch.take(accumulator, blockDepth() * tile.width);
    if (blocks > 1)
      partial = job.scratch.take(accumulator, tilesPerTask * tile.rows * tile.width);
  }

  Expr operand(Value tensor, const Index &at, int lanes) {
    Expr value = elements.get(tensor, at, lanes);
    // The layout pass has converted the left side.
    if (tensor == op.getLhs() && elementOf(tensor) == accumulator)
      return value;
    return convert(convert(value, elementOf(tensor), element), element, accumulator);
  }

  Index rhsIndex(const Index &step) const { return (batch * k + step) * group * n + column; }

  /// The columns of one step of the right side. Quads are read as they are packed.
  Expr right(const Index &step, const Piece &piece) {
    if (panel)
      return panel->load(elements.indexer, step * tile.width + piece.at, piece.lanes);
    if (group == 1)
      return operand(op.getRhs(), rhsIndex(step) + piece.at, piece.lanes);
    int64_t width = std::min(tile.width, n);
    Index first = (batch * llvm::alignTo(n, width) + column) * k + step * width + piece.at.offset;
    int bytes = piece.lanes * group;
    return elements.get(viewed(op.getRhs()), first * group + Index::lane(bytes), bytes);
  }

  Expr addStep(Expr sum, const Index &row, const Index &step, Expr right, AddGroups addGroups) {
    Index at = ((firstRow + row) * k + step) * group;
    int lanes = cast<VectorType>(sum.type()).getNumElements();
    if (group == 1)
      return multiplyAdd(accumulator, operand(op.getLhs(), at, lanes), right, sum, k);
    // As one word, the bytes are loaded and broadcast by one instruction.
    Expr word =
        elements.get(op.getLhs(), at + Index::lane(group), group).regroup(code.getI32Type());
    return addGroups(sum, code.splat(code.firstLane(word), lanes).regroup(right.element()), right);
  }

  /// Whether what the bf16 instruction has flushed could matter in any of a tile's sums. With the
  /// weights that it is given, each term loses less than 2^-106.
  Expr mayHaveFlushed(const Exprs &sums) {
    constexpr double safeSum = 0x1p-64;
    Expr isAnyTiny = code.constant(code.getBoolAttr(false));
    for (auto [column, piece] : llvm::enumerate(columns)) {
      Expr isTiny = sums[column].abs().lt(safeSum);
      for (size_t sum = column + columns.size(); sum < sums.size(); sum += columns.size())
        isTiny = isTiny | sums[sum].abs().lt(safeSum);
      isAnyTiny = isAnyTiny | code.anyLane(isTiny & code.activeLanes(piece.lanes));
    }
    return isAnyTiny;
  }

  /// Loops over the steps along K of the current block.
  Exprs forEachStep(Exprs values, function_ref<Exprs(const Index &, Exprs)> body) {
    // The last few steps are written out, which spares most of the loop's own instructions.
    Axes axes = depth;
    int64_t steps = blockSteps;
    if (axes.back() > unroll && axes.back() % unroll == 0) {
      steps /= axes.size() == 1 ? unroll : 1;
      axes.back() /= unroll;
      axes.push_back(unroll);
    }
    size_t unrolled = axes.size() > 1 && axes.back() <= mostUnrolled;
    if (blocks == 1)
      return job.fold(axes, unrolled, 0, std::move(values), body);
    Expr begin = elements.indexer.scalar(block * steps);
    return code.loop(begin, (begin + steps).atMost(axes.front()), values,
                     [&](Expr counter, const Exprs &values) {
                       return job.fold(ArrayRef(axes).drop_front(), unrolled,
                                       {counter, axes.front()}, values, body);
                     });
  }

  /// Whether the right side's elements adjoin along K rather than N, in whole vectors.
  bool isTransposed() {
    auto gathers = [&](size_t along, int lanes) {
      return elements.countGathers({{shapeOf(op)[0]}, {k}, {n}}, along, lanes,
                                   [&](Elements &draft, ArrayRef<Index> at) {
                                     draft.get(op.getRhs(), (at[0] * k + at[1]) * n + at[2], lanes);
                                   });
    };
    return depth.size() == 1 && k % tile.lanes == 0 &&
           gathers(2, std::min<int64_t>(n, tile.lanes)) > gathers(1, tile.lanes);
  }

  /// Loads squares of the right side along K, and turns them in registers.
  void copyTransposed() {
    int lanes = tile.lanes;
    Expr begin = elements.indexer.scalar(block * (blockSteps / lanes));
    code.loop(begin, (begin + blockSteps / lanes).atMost(k / lanes), [&](Expr counter) {
      Index step = Index(counter, k / lanes) * lanes;
      for (const Piece &piece : columns) {
        Exprs square;
        for (int lane = 0; lane < lanes; ++lane)
          square.push_back(operand(op.getRhs(),
                                   rhsIndex(step + Index::lane(lanes)) + piece.at.offset +
                                       std::min(lane, piece.lanes - 1),
                                   lanes));
        for (auto [number, row] : llvm::enumerate(code.transpose(square)))
          panel->store(elements.indexer,
                       (step + number) * tile.width + piece.at.offset + Index::lane(lanes), lanes,
                       row);
      }
    });
  }

  void emitBlock(const Index &number) {
    block = number;
    if (panel) {
      panel->first = block * (blockDepth() * tile.width);
      if (isTransposed())
        copyTransposed();
      else
        forEachStep({}, [&](const Index &step, const Exprs &) {
          for (auto &[at, lanes] : columns)
            panel->store(elements.indexer, step * tile.width + at, lanes,
                         operand(op.getRhs(), rhsIndex(step) + at, lanes));
          return Exprs();
        });
    }
    job.forEachTile(m, tile.rows, rows,
                    [&](const Index &row, int64_t height) { emitTile(row, height); });
  }

  /// Weights come from memory, which the tiles of one block have time to ask for the next one.
  void prefetch(const Index &row, const Index &step) {
    int64_t stepBytes = tile.width * group * info(elementOf(op.getRhs())).bytes();
    int64_t shareBytes = divideCeil(stepBytes, tilesPerTask);
    Index start = block * blockDepth();
    Index tileNumber = elements.indexer.divide(row, tile.rows).first - rows.part * tilesPerTask;
    Index ahead = (tileNumber * blockDepth() + step - start) * shareBytes +
                  (rowTiles() == 1 ? streamingLead : blockDepth() * stepBytes);
    // Of the steps that are written out together, one in a few asks for the line of them all.
    if (step.offset % std::clamp<int64_t>(cacheLine / shareBytes, 1, unroll) != 0)
      return;
    for (int64_t line = 0; line < shareBytes; line += cacheLine)
      elements.prefetch(op.getRhs(), rhsIndex(start), ahead + line);
  }

  void emitTile(const Index &row, int64_t height) {
    // Calls `body` for each accumulator, with its row in the tile.
    auto forEachSum = [&](function_ref<void(size_t, int64_t, const Piece &)> body) {
      for (size_t sum = 0; sum < height * columns.size(); ++sum)
        body(sum, sum / columns.size(), columns[sum % columns.size()]);
    };
    Index spilled = (row - rows.part * (tilesPerTask * tile.rows)) * tile.width;

    Exprs zeros;
    SmallVector<Type> types;
    forEachSum([&](size_t, int64_t, const Piece &piece) {
      types.push_back(code.vectorOf(registerType(accumulator), piece.lanes));
      zeros.push_back(code.constant(code.getZeroAttr(types.back())));
    });
    auto ofEarlierBlocks = [&] {
      Exprs loaded;
      forEachSum([&](size_t, int64_t r, const Piece &piece) {
        loaded.push_back(
            partial->load(elements.indexer, spilled + r * tile.width + piece.at, piece.lanes));
      });
      return loaded;
    };
    auto addBlock = [&](AddGroups addGroups) {
      Exprs start = zeros;
      if (partial)
        start = code.choose(
            elements.indexer.scalar(block).eq(0), types, [&] { return zeros; }, ofEarlierBlocks);
      return forEachStep(start, [&](const Index &step, Exprs sums) {
        if (op->hasAttr(packedAttr) && bytesOf(op.getRhs()) > code.target.cacheBytes / 32)
          prefetch(row, step);
        auto rights =
            llvm::map_to_vector(columns, [&](const Piece &piece) { return right(step, piece); });
        forEachSum([&](size_t sum, int64_t r, const Piece &) {
          sums[sum] = addStep(sums[sum], row + r, step, rights[sum % columns.size()], addGroups);
        });
        return sums;
      });
    };

    Exprs sums = addBlock(addNarrowProducts);
    if (group > 1 && accumulator.isF32())
      sums = code.choose(
          mayHaveFlushed(sums), types, [&] { return addBlock(addPairsInF32); },
          [&] { return sums; });

    auto finish = [&] {
      for (int64_t r = 0; r < height; ++r)
        job.finishRun(
            (firstRow + row + r) * n + column, columns.back().at.offset + columns.back().lanes,
            llvm::map_to_vector(ArrayRef(sums).slice(r * columns.size(), columns.size()),
                                [&](Expr sum) { return convert(sum, accumulator, element); }));
    };
    if (!partial)
      return finish();
    code.when(elements.indexer.scalar(block).eq(blocks - 1), finish, [&] {
      forEachSum([&](size_t sum, int64_t r, const Piece &piece) {
        partial->store(elements.indexer, spilled + r * tile.width + piece.at, piece.lanes,
                       sums[sum]);
      });
    });
  }

  Job &job;
  Code &code;
  Elements &elements;
  ttir::DotGeneralOp op;
  Type element, accumulator;
  /// The job has `m` rows of each of its batches. There are `k` steps, of `group` elements each.
  int64_t n, m, group, k;
  Tile tile;

  /// The loops over K. A block is `blockSteps` rounds of the first.
  Axes depth;
  int64_t blocks = 1, blockSteps = 1, tilesPerTask = 1;
  bool isLarge = false;
  /// A block of a right side that was not packed at compile time, and the sums between blocks.
  std::optional<Buffer> panel, partial;

  // Where the code that is being written stands.
  Index batch, firstRow, column, block;
  Share rows;
  SmallVector<Piece> columns;
};

} // namespace

void emitContraction(Job &job) { Contraction(job).emit(); }

} // namespace tenon::cpu
