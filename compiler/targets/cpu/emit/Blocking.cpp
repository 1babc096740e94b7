#include "compiler/targets/cpu/emit/Blocking.h"

using llvm::divideCeil;

namespace tenon::cpu {
namespace {

// The comments say what each number guards against. None is a measured optimum.

/// A block takes a quarter of the cache. That leaves room for the next block, which is prefetched,
/// for the chunk's sums, and for the rows of the left side that stream past.
constexpr int64_t blocksPerCache = 4;

/// Between blocks, a chunk's sums wait in scratch. This keeps them to 3/8 of the cache: 96 KB for
/// AVX2's tiles of 6 x 16 in f32, and 384 KB for AVX-512's of 8 x 48.
constexpr int64_t maxChunkTiles = 256;

// Each further chunk reads the whole panel again. These say how many tiles should share that read.

/// Where the panel is copied, which takes a load and a store for each of its vectors. A tile of 6
/// rows does 6 multiply-adds for each, so 64 tiles make the copy under 1% of the instructions.
constexpr int64_t tilesPerCopy = 64;
/// With this many panels, those alone occupy as many threads, and no copy is repeated for the sake
/// of more tasks.
constexpr int64_t amplePanels = 16;
/// Where the panel is packed but comes from memory. The tiles of a chunk each prefetch their share
/// of the next block, and with 8 of them that is at most half a cache line at a step.
constexpr int64_t tilesPerFetch = 8;

} // namespace

Blocking::Blocking(const Matmul &matmul, const RegisterTile &tile, int64_t cacheBytes,
                   int64_t wantedTasks)
    : panels(divideCeil(matmul.n, tile.width)), rowTiles(divideCeil(matmul.m, tile.rows)),
      // With one tile of rows, nothing is used twice, and so neither a copy nor blocks would pay.
      copiesBlocks(!matmul.isRhsReady && rowTiles > 1),
      isRhsLarge(matmul.k() * matmul.n * matmul.elementBytes > cacheBytes / 2) {
  cutIntoBlocks(matmul, tile, cacheBytes);
  cutIntoChunks(matmul.batches * panels, wantedTasks);
}

void Blocking::cutIntoBlocks(const Matmul &matmul, const RegisterTile &tile, int64_t cacheBytes) {
  int64_t panelBytes = matmul.k() * tile.width * matmul.elementBytes;
  int64_t wantedBlocks = rowTiles == 1 ? 1 : divideCeil(panelBytes, cacheBytes / blocksPerCache);
  int64_t iterations = matmul.kAxes.front();
  blockIterations = divideCeil(iterations, wantedBlocks);
  // A transposed right side is copied in squares of whole vectors.
  if (matmul.kAxes.size() == 1 && wantedBlocks > 1)
    blockIterations = llvm::alignTo(blockIterations, tile.lanes);
  blocks = divideCeil(iterations, blockIterations);
  blockSteps = blockIterations * (matmul.k() / iterations);
}

void Blocking::cutIntoChunks(int64_t allPanels, int64_t wantedTasks) {
  int64_t tilesWorthAChunk = 1;
  if (copiesBlocks)
    tilesWorthAChunk = allPanels < amplePanels ? tilesPerCopy : maxChunkTiles;
  else if (isRhsLarge)
    tilesWorthAChunk = tilesPerFetch;

  int64_t wanted = divideCeil(wantedTasks, allPanels);
  int64_t most = divideCeil(rowTiles, tilesWorthAChunk);
  int64_t fewest = divideCeil(rowTiles, maxChunkTiles);
  chunkTiles = divideCeil(rowTiles, std::clamp(wanted, fewest, most));
  chunks = divideCeil(rowTiles, chunkTiles);
}

} // namespace tenon::cpu
