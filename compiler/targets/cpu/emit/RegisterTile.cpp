#include "compiler/targets/cpu/emit/RegisterTile.h"

namespace tenon::cpu {
namespace {

/// Each row needs a general register for its address, and a way of the cache.
constexpr int64_t maxRows = 8;
constexpr int64_t maxVectors = 4;

/// The cycles of one step along K, on two multiply-add units with a latency of four.
double stepCycles(int64_t rows, int64_t vectors) {
  if (rows == 0 || vectors == 0)
    return 0;
  // Loads mostly hide behind the arithmetic. A vector comes from further away than a row's scalar.
  constexpr double exposed = 0.15;
  return std::max(rows * vectors / 2.0, 4.0) + exposed * (rows + 2 * vectors);
}

} // namespace

Tile::Tile(ttir::DotGeneralOp op, const Target &target)
    : lanes(target.lanes(info(elementOf(op)).bits)) {
  choose(shapeOf(op)[1], shapeOf(op)[2], 1, maxVectors, target.vectorRegisters);
}

Tile::Tile(ttir::DotGeneralOp op, const Target &target, int64_t someRows) : Tile(op, target) {
  choose(someRows, shapeOf(op)[2], width / lanes, width / lanes, target.vectorRegisters);
}

void Tile::choose(int64_t m, int64_t columns, int64_t fewestVectors, int64_t mostVectors,
                  int registers) {
  int64_t n = llvm::divideCeil(columns, lanes);
  double best = HUGE_VAL;
  for (int64_t vectors = fewestVectors; vectors <= std::min(mostVectors, n); ++vectors)
    for (int64_t height = 1; height <= std::min(maxRows, m); ++height) {
      // The accumulators, one step of the right side, and two elements of the left: one in use
      // while the next is loaded.
      if ((height + 1) * vectors + 2 > registers)
        break;
      auto panel = [&](int64_t count) {
        int64_t tiles = m / height;
        return tiles * stepCycles(height, count) + stepCycles(m % height, count);
      };
      int64_t panels = n / vectors;
      double cycles = panels * panel(vectors) + panel(n % vectors);
      if (cycles < best)
        std::tie(best, rows, width) = std::tuple(cycles, height, vectors * lanes);
    }
}

} // namespace tenon::cpu
