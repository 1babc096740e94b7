// The emitter of `ttir.quantized_matmul`. A task has one panel of weights and a chunk of rows:
//
//   unpack the panel's codes to the width that the CPU multiplies, in scratch
//   for each tile of the chunk
//     for each group of 32 along K
//       sum the products of codes as integers
//       add those sums, times both scales, to the tile's sums in f32
//
// With too few rows for a tile, each row unpacks the codes in registers as it reads them.
#include "compiler/codegen/Convert.h"
#include "compiler/targets/cpu/emit/Instructions.h"
#include "compiler/targets/cpu/emit/LoopEmitter.h"

using namespace mlir;

namespace tenon::cpu {
namespace {

constexpr int64_t wordBytes = 4;

/// Each chunk unpacks the panels again, which so many tiles pay for.
constexpr int64_t fewestChunkTiles = 12;

/// With two vectors of columns, the integer sums of so many rows fit the registers of every CPU.
constexpr int64_t manyRows = 6;

/// The first or the second two bytes of each word, as i16.
Expr widenPair(Expr words, int64_t pair) {
  Code &code = *words.code;
  Expr bytes = words.regroup(code.getI8Type());
  int64_t zero = bytes.lanes();
  auto source = [&](int64_t byte) {
    return byte % 2 ? zero : byte / wordBytes * wordBytes + 2 * pair + byte % wordBytes / 2;
  };
  return code.shuffle(bytes, bytes.like(0), bytes.lanes(), source).regroup(words.element());
}

class QuantizedMatmul {
public:
  QuantizedMatmul(LoopEmitter &loops, int64_t tileRows)
      : loops(loops), code(loops.code), elements(loops.elements), indexer(loops.indexer),
        op(cast<ttir::QuantizedMatmulOp>(loops.nest.anchor)), bits(op.getBits()), m(shapeOf(op)[1]),
        n(shapeOf(op)[2]), groups(shapeOf(op.getCodes())[2].staticValue()),
        panels(staticShapeOf(op.getWords())[1]), width(staticShapeOf(op.getWords())[3]),
        lanes(loops.target.lanes(32)), vectors(width / lanes), tileRows(tileRows),
        codesPerStep(wordBytes / info(elementOf(op.getCodes())).bytes()),
        stepsPerGroup(ttir::groupSize / codesPerStep),
        hasSignedWeights(takesSignedWeights(loops.target, bits)) {}

  void emit() {
    loops.lanes = lanes;
    if (tileRows > 1)
      unpacked = loops.scratch.take(code.getI32Type(), groups * stepsPerGroup * width);

    // A chunk's rows stay in the cache while the panels pass.
    int64_t tileBytes = tileRows * groups * stepsPerGroup * wordBytes;
    int64_t mostTiles = std::max(loops.target.cacheBytes / tileBytes, fewestChunkTiles);
    Size tiles = ceilDiv(m, tileRows);
    Size chunks = ceilDiv(tiles, mostTiles);
    Size chunkTiles = ceilDiv(tiles, chunks);
    loops.distribute({shapeOf(op)[0], chunks, panels}, [&](ArrayRef<Index> at) {
      batch = at[0];
      panel = at[2];
      if (unpacked)
        unpackPanel();
      Chunk chunk{.number = at[1], .tiles = chunkTiles};
      // The last tile ends with the rows, and so may repeat some of the tile before it.
      loops.forEachTile(tiles, /*step=*/1, /*piece=*/1, chunk, [&](const Index &tile, Size) {
        emitTile(batch * m + indexer.clamp(tile * tileRows, m - tileRows + 1));
      });
    });
  }

private:
  void unpackPanel() {
    loops.forEach(groups, [&](const Index &group) {
      prefetchWeights(group);
      for (int64_t step = 0; step < stepsPerGroup; ++step)
        for (int64_t vector = 0; vector < vectors; ++vector)
          unpacked->store(indexer, unpackedIndex(group, step, vector), lanes,
                          unpack(group, step, vector));
    });
  }

  void emitTile(const Index &firstRow) {
    Exprs zeros(tileRows * vectors, code.zero(code.vectorOf(code.getF32Type(), lanes)));
    Exprs sums = loops.accumulate(groups, zeros, [&](const Index &group, Exprs sofar) {
      return addGroup(firstRow, group, std::move(sofar));
    });

    // The last panel may be narrower, and then has stores of its own.
    Chunk onePanel{.number = panel, .tiles = 1};
    loops.forEachTile(n, width, lanes, onePanel, [&](const Index &firstColumn, Size count) {
      for (int64_t row = 0; row < tileRows; ++row) {
        Exprs results;
        for (auto [vector, span] : llvm::enumerate(loops.spansOf(0, count)))
          results.push_back(code.sliceLanes(sums[row * vectors + vector], 0,
                                            llvm::PowerOf2Ceil(span.lanes.most)));
        loops.storeRootRange((firstRow + row) * n + firstColumn, count, results);
      }
    });
  }

  Exprs addGroup(const Index &firstRow, const Index &group, Exprs sums) {
    auto groupOfRow = [&](int64_t row) { return (firstRow + row) * groups + group; };
    auto loadCodes = [&](int64_t row, const Index &firstStep, int64_t steps) {
      Index start = groupOfRow(row) * ttir::groupSize + firstStep * codesPerStep;
      VectorSpan span = VectorSpan::from(start, steps * codesPerStep);
      return elements.get(op.getCodes(), span.at, span.lanes);
    };
    auto loadWeights = [&](const Index &step, int64_t vector) {
      if (unpacked)
        return unpacked->load(indexer, unpackedIndex(group, step, vector), lanes);
      return unpack(group, step.offset.staticValue(), vector);
    };
    if (!unpacked)
      prefetchWeights(group);

    Exprs products;
    for (int64_t row = 0; row < tileRows; ++row)
      products.append(vectors, hasSignedWeights
                                   ? code.zero(code.vectorOf(code.getI32Type(), lanes))
                                   : elements.get(op.getOffsets(), groupOfRow(row), lanes));
    IntegerTile tile{tileRows, vectors, stepsPerGroup, bits, loadCodes, loadWeights};
    products = addIntegerProducts(loops.target, tile, products);

    Type f32 = code.getF32Type();
    for (auto [number, sum] : llvm::enumerate(sums)) {
      Expr rowScale = elements.get(op.getRowScales(), groupOfRow(number / vectors), lanes);
      Expr product = convert(products[number], code.getI32Type(), f32);
      sum = (product * rowScale).fma(loadScales(group, number % vectors), sum);
    }
    return sums;
  }

  //===--- The weights ---===//

  /// A vector of the panel's columns, in one row of the words or the scales.
  Index packedIndex(Value tensor, const Index &row, int64_t vector) const {
    Index packedRow = (batch * panels + panel) * shapeOf(tensor)[2] + row;
    return packedRow * width + vector * lanes + Index::lane(lanes);
  }

  Index unpackedIndex(const Index &group, const Index &step, int64_t vector) const {
    return (group * stepsPerGroup + step) * width + vector * lanes + Index::lane(lanes);
  }

  int64_t wordsPerGroup() const { return ttir::groupSize / ttir::codesPerWord(bits); }

  Expr unpack(const Index &group, int64_t step, int64_t vector) {
    int64_t stepsPerWord = stepsPerGroup / wordsPerGroup();
    Index row = group * wordsPerGroup() + step / stepsPerWord;
    Expr words = elements.get(op.getWords(), packedIndex(op.getWords(), row, vector), lanes);
    if (bits == 4)
      return (words >> (step % stepsPerWord * bits)) & 0x0F0F0F0F;
    if (stepsPerWord == 2)
      return widenPair(words, step % 2);
    return hasSignedWeights ? words ^ static_cast<int32_t>(0x80808080) : words;
  }

  Index scaleRowOf(const Index &group) {
    return indexer.divide(group, groups / shapeOf(op.getScales())[2]).quotient;
  }

  Expr loadScales(const Index &group, int64_t vector) {
    Value scales = op.getScales();
    Expr stored = elements.get(scales, packedIndex(scales, scaleRowOf(group), vector), lanes);
    return convert(stored, elementOf(scales), code.getF32Type());
  }

  void prefetchWeights(const Index &group) {
    Index words = packedIndex(op.getWords(), group * wordsPerGroup(), 0);
    for (int64_t line = 0; line < wordsPerGroup() * width * wordBytes; line += cacheLineBytes)
      elements.prefetch(op.getWords(), words, streamingLead + line);
    // The scales pass about an eighth as quickly.
    Index scales = packedIndex(op.getScales(), scaleRowOf(group), 0);
    elements.prefetch(op.getScales(), scales, streamingLead / 8);
  }

  LoopEmitter &loops;
  Code &code;
  ElementEmitter &elements;
  Indexer &indexer;
  ttir::QuantizedMatmulOp op;
  int64_t bits;
  Size m, n;
  int64_t groups, panels, width;
  int lanes;
  /// Of a tile.
  int64_t vectors, tileRows;
  /// A step takes a word of unpacked codes from each column.
  int64_t codesPerStep, stepsPerGroup;
  bool hasSignedWeights;
  /// In scratch, where a tile has several rows.
  std::optional<Buffer> unpacked;

  // Of the task that is being written.
  Index batch, panel;
};

} // namespace

void emitQuantizedMatmul(LoopEmitter &loops) {
  loops.chooseVariant(
      shapeOf(loops.nest.anchor->getResult(0))[1] >= manyRows,
      [&](LoopEmitter &many) { QuantizedMatmul(many, manyRows).emit(); },
      [&](LoopEmitter &few) { QuantizedMatmul(few, /*tileRows=*/1).emit(); });
}

} // namespace tenon::cpu
