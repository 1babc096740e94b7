#include "compiler/targets/cpu/emit/RegisterTile.h"

namespace tenon::cpu {
namespace {

/// Each row needs a general register for its address, of x86's 16, and a way of the cache, of which
/// many have 8.
constexpr int64_t maxRows = 8;
/// With 32 registers this still leaves 6 rows. A wider tile would have fewer to share each vector.
constexpr int64_t maxVectors = 4;

/// Of a tile or of a whole matrix.
struct Size {
  int64_t rows, vectors;
};

/// The accumulators, one step of the right side, and two elements of the left: one in use while the
/// next is loaded.
int64_t registersFor(Size tile) { return tile.rows * tile.vectors + tile.vectors + 2; }

/// The cycles of one step along K.
double stepCycles(Size tile) {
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
double stepCycles(Size matrix, Size tile) {
  auto panelCycles = [&](int64_t vectors) {
    int64_t wholeTiles = matrix.rows / tile.rows;
    return wholeTiles * stepCycles({tile.rows, vectors}) +
           stepCycles({matrix.rows % tile.rows, vectors});
  };
  int64_t wholePanels = matrix.vectors / tile.vectors;
  return wholePanels * panelCycles(tile.vectors) + panelCycles(matrix.vectors % tile.vectors);
}

/// Among those that are from `fewestVectors` to `mostVectors` wide. A tie goes to the smaller.
Size quickestTile(Size matrix, int64_t fewestVectors, int64_t mostVectors, int registers) {
  Size best{1, fewestVectors};
  for (int64_t vectors = fewestVectors; vectors <= std::min(mostVectors, matrix.vectors); ++vectors)
    for (int64_t rows = 1; rows <= std::min(maxRows, matrix.rows); ++rows) {
      Size tile{rows, vectors};
      if (registersFor(tile) <= registers && stepCycles(matrix, tile) < stepCycles(matrix, best))
        best = tile;
    }
  return best;
}

int lanesOf(ttir::DotGeneralOp op, const Target &target) {
  return target.lanes(info(elementOf(op)).bits);
}

Size resultSize(ttir::DotGeneralOp op, int lanes) {
  int64_t vectors = llvm::divideCeil(shapeOf(op)[2], lanes);
  return {shapeOf(op)[1], vectors};
}

} // namespace

int64_t panelWidthOf(ttir::DotGeneralOp op, const Target &target) {
  int lanes = lanesOf(op, target);
  Size tile = quickestTile(resultSize(op, lanes), 1, maxVectors, target.vectorRegisters);
  return tile.vectors * lanes;
}

RegisterTile chooseRegisterTile(ttir::DotGeneralOp op, const Target &target, int64_t rows) {
  int lanes = lanesOf(op, target);
  int64_t width = panelWidthOf(op, target);
  int64_t vectors = width / lanes;
  Size matrix{rows, resultSize(op, lanes).vectors};
  Size tile = quickestTile(matrix, vectors, vectors, target.vectorRegisters);
  return {tile.rows, width, lanes};
}

} // namespace tenon::cpu
