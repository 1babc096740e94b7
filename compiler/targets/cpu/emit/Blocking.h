// How a matmul is cut up for the cache and for threads. This is Goto's algorithm, as in BLIS,
// except that the left side is never packed: it is read where it lies, so that it may be a view of
// windows.
//
//   tile    The rows and columns of the result that are in registers: see RegisterTile.h.
//   panel   The columns of the right side under one tile, for all of K. With packed weights and
//           few rows, this may be two of the panels that they are packed in.
//   block   A range of K in a panel, small enough to stay in the core's cache.
//   chunk   Consecutive tiles down the rows.
//
// A task has one panel and one chunk:
//
//   for each block of the panel
//     copy the block to scratch, unless the weights were packed at compile time
//     for each tile of the chunk
//       load the tile's sums, or start from zero
//       for each step of the block: multiply and add
//       store the sums for the next block, or apply the epilogue after the last
//
// Take 1024 x 4096 times 4096 x 1024 in f32, on AVX2 with 256 KB of cache. Tiles are 6 x 16, so
// there are 64 panels, and 171 tiles down the rows. A panel has 256 KB, and is cut into 4 blocks of
// 1024 steps. The work is worth 256 tasks, which would be 4 chunks for each panel. But each would
// copy the panel again, so there is only one, and there are 64 tasks. With packed weights there are
// 8 slabs of 22 tiles.
//
// Where both sides outgrow the cache, packed weights meet the left side in slabs of rows that fit
// it. A slab is one chunk, and passes over all panels before the next begins.
//
// It does badly where:
// - the left side outgrows the caches and the right side is not packed, since each panel then reads
//   all of the left side again;
// - the result is small and K is long, since K is never shared among tasks;
// - the left side is transposed, since each step then reads another cache line of it.
#pragma once

#include "compiler/targets/cpu/emit/DryRun.h"
#include "compiler/targets/cpu/emit/RegisterTile.h"

namespace tenon::cpu {

/// What the planner knows of a matmul, or of one part of it.
struct Matmul {
  Size batches, m, n;
  /// The loops over the steps along K. A convolution has several: its taps and its channels.
  Axes kAxes;
  /// Of an accumulator.
  int64_t elementBytes;
  /// Whether the right side lies in panels, and whether those also have the type that is
  /// multiplied.
  bool isRhsPacked, isRhsReady;

  Size k() const { return kAxes.product(); }
};

struct Blocking {
  Blocking(const Matmul &matmul, const RegisterTile &tile, int64_t cacheBytes, Size wantedTasks);

  /// In each batch.
  Size panels, rowTiles;
  Size blocks = 1;
  /// A block is this many iterations of the first loop over K, which are this many steps.
  Size blockIterations = 1, blockSteps = 1;

  Size chunks = 1;
  Size chunkTiles = 1;
  /// A constant that `chunkTiles` does not exceed.
  int64_t mostChunkTiles() const;

  /// Whether each block is copied to scratch before it is used.
  bool copiesBlocks;
  /// Whether the right side outgrows the cache.
  bool isRhsLarge;
  /// Whether consecutive tasks, which one thread tends to get, share a panel. Otherwise they share
  /// a chunk of the left side.
  Claim sharesPanels = {-1};

private:
  void cutIntoBlocks(const Matmul &matmul, const RegisterTile &tile, int64_t cacheBytes);
  void cutIntoChunks(Size allPanels, Size wantedTasks, Size slabs);
};

} // namespace tenon::cpu
