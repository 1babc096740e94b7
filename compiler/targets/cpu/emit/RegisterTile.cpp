#include "compiler/targets/cpu/emit/RegisterTile.h"

#include "compiler/targets/cpu/Attributes.h"

namespace tenon::cpu {
namespace {

/// Each row needs a general register for its address, of x86's 16, and a way of the cache, of which
/// many have 8.
constexpr int64_t maxRows = 8;
/// With 32 registers this still leaves 6 rows. A wider tile would have fewer to share each vector.
constexpr int64_t maxVectors = 4;
/// Every height of a tile divides this, so that no edge sways the choice.
constexpr int64_t manyRows = 840;

/// Of a tile or of a whole matrix.
struct Grid {
  int64_t rows, vectors;
};

/// The accumulators, one step of the right side, and two elements of the left: one in use while the
/// next is loaded.
int64_t registersFor(Grid tile) { return tile.rows * tile.vectors + tile.vectors + 2; }

/// The cycles of one step along K.
double stepCycles(Grid tile) {
  if (tile.rows == 0 || tile.vectors == 0)
    return 0;
  // A step waits for the one before it, so fewer than 8 accumulators leave the units idle.
  constexpr double multiplyAddUnits = 2, latency = 4;
  double arithmetic = std::max(tile.rows * tile.vectors / multiplyAddUnits, latency);
  // Loads mostly hide behind the arithmetic. A vector comes from further away than a row's scalar.
  constexpr double exposedPerLoad = 0.15;
  constexpr int64_t vectorLoadWeight = 2;
  return arithmetic + exposedPerLoad * (tile.rows + vectorLoadWeight * tile.vectors);
}

/// The same for all tiles of a matrix.
double stepCycles(Grid matrix, Grid tile) {
  auto panelCycles = [&](int64_t vectors) {
    int64_t wholeTiles = matrix.rows / tile.rows;
    return wholeTiles * stepCycles({tile.rows, vectors}) +
           stepCycles({matrix.rows % tile.rows, vectors});
  };
  int64_t wholePanels = matrix.vectors / tile.vectors;
  return wholePanels * panelCycles(tile.vectors) + panelCycles(matrix.vectors % tile.vectors);
}

/// Among those that are one of `widths` wide, in vectors. A tie goes to the smaller.
Grid quickestTile(Grid matrix, llvm::ArrayRef<int64_t> widths, int registers) {
  constexpr double roundingError = 1e-9;
  Grid best{1, widths.front()};
  for (int64_t vectors : widths)
    for (int64_t rows = 1; rows <= std::min(maxRows, matrix.rows); ++rows) {
      Grid tile{rows, vectors};
      bool fits = vectors <= matrix.vectors && registersFor(tile) <= registers;
      if (fits && stepCycles(matrix, tile) < (1 - roundingError) * stepCycles(matrix, best))
        best = tile;
    }
  return best;
}

int lanesOf(ttir::DotGeneralOp op, const Target &target) {
  return target.lanes(info(elementOf(op)).bits);
}

int64_t vectorsPerRow(ttir::DotGeneralOp op, const Target &target) {
  Size columns = shapeOf(op)[2];
  return columns.isStatic() ? llvm::divideCeil(columns.staticValue(), lanesOf(op, target))
                            : manyRows;
}

/// The width in vectors of the quickest tile, had the matmul this many rows.
int64_t quickestWidth(ttir::DotGeneralOp op, const Target &target, int64_t rows) {
  auto widths = llvm::to_vector(llvm::seq_inclusive<int64_t>(1, maxVectors));
  return quickestTile({rows, vectorsPerRow(op, target)}, widths, target.vectorRegisters).vectors;
}

} // namespace

int64_t panelWidthOf(ttir::DotGeneralOp op, const Target &target) {
  return quickestWidth(op, target, manyRows) * lanesOf(op, target);
}

RegisterTile chooseRegisterTile(ttir::DotGeneralOp op, const Target &target, int64_t rows) {
  bool isPacked = op->hasAttr(packedAttr);
  int lanes = lanesOf(op, target);
  // In vectors. Packing has already fixed it for weights.
  Size allRows = shapeOf(op)[1];
  int64_t panel =
      isPacked ? panelWidthOf(op, target) / lanes
               : quickestWidth(op, target, allRows.isStatic() ? allRows.staticValue() : rows);
  llvm::SmallVector<int64_t> widths = {panel};
  if (isPacked)
    widths.push_back(2 * panel);
  Grid tile = quickestTile({rows, vectorsPerRow(op, target)}, widths, target.vectorRegisters);
  return {tile.rows, tile.vectors * lanes, panel * lanes, lanes};
}

llvm::SmallVector<RegisterTile> chooseRegisterTiles(ttir::DotGeneralOp op, const Target &target) {

  llvm::SmallVector<RegisterTile> tiles;
  for (int64_t rows : {manyRows, fewRows, int64_t{1}}) {
    RegisterTile tile = chooseRegisterTile(op, target, rows);
    if (tiles.empty() || tile.rows < tiles.back().rows)
      tiles.push_back(tile);
  }
  return tiles;
}

} // namespace tenon::cpu
