#include "compiler/targets/cpu/emit/Blocking.h"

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
/// Each slab fetches all of the weights again, which this many tiles hide.
constexpr int64_t fewestSlabTiles = 20;

} // namespace

Blocking::Blocking(const Matmul &matmul, const RegisterTile &tile, int64_t cacheBytes,
                   Size wantedTasks)
    : panels(ceilDiv(matmul.n, tile.width)), rowTiles(ceilDiv(matmul.m, tile.rows)),
      // With one tile of rows, nothing is used twice, and so neither a copy nor blocks would pay.
      copiesBlocks(!matmul.isRhsReady && rowTiles != 1),
      isRhsLarge((matmul.k() * matmul.n).typical() * matmul.elementBytes > cacheBytes / 2) {
  cutIntoBlocks(matmul, tile, cacheBytes);

  Size slabs = 1;
  if (isRhsLarge && matmul.isRhsPacked) {
    Size tileBytes = tile.rows * matmul.k() * matmul.elementBytes;
    slabs = max(rowTiles / max(cacheBytes / tileBytes, fewestSlabTiles), 1);
  }
  if (isRhsLarge)
    sharesPanels = slabs <= 1;
  cutIntoChunks(matmul.batches * panels, wantedTasks, slabs);
}

void Blocking::cutIntoBlocks(const Matmul &matmul, const RegisterTile &tile, int64_t cacheBytes) {
  // Even a K of 0 has one block, which stores the zeros.
  Size panelBytes = matmul.k() * tile.width * matmul.elementBytes;
  Size wantedBlocks = rowTiles == 1 ? 1 : max(ceilDiv(panelBytes, cacheBytes / blocksPerCache), 1);
  Size iterations = matmul.kAxes.front();
  blockIterations = max(ceilDiv(iterations, wantedBlocks), 1);
  // A transposed right side is copied in squares of whole vectors.
  if (matmul.kAxes.size() == 1 && wantedBlocks != 1)
    blockIterations = roundUp(blockIterations, tile.lanes);
  if (wantedBlocks != 1)
    blocks = max(ceilDiv(iterations, blockIterations), 1);
  blockSteps = blockIterations * matmul.kAxes.drop_front().product();
}

void Blocking::cutIntoChunks(Size allPanels, Size wantedTasks, Size slabs) {
  int64_t tilesWorthAChunk = 1;
  if (copiesBlocks)
    tilesWorthAChunk = allPanels.typical() < amplePanels ? tilesPerCopy : maxChunkTiles;
  else if (isRhsLarge)
    tilesWorthAChunk = tilesPerFetch;

  Size wanted = ceilDiv(wantedTasks, allPanels);
  Size most = ceilDiv(rowTiles, tilesWorthAChunk);
  Size fewest = max(ceilDiv(rowTiles, maxChunkTiles), slabs);
  chunkTiles = ceilDiv(rowTiles, max(min(wanted, most), fewest));
  chunks = ceilDiv(rowTiles, chunkTiles);
}

int64_t Blocking::mostChunkTiles() const {
  return chunkTiles.isStatic() ? chunkTiles.staticValue() : maxChunkTiles;
}

} // namespace tenon::cpu
