// What every emitter is given, and the loops that they all build from.
#pragma once

#include "compiler/targets/cpu/emit/ElementEmitter.h"
#include "compiler/targets/cpu/fuse/LoopNest.h"

namespace tenon::cpu {

/// A thread's private memory, handed out from the front.
struct Scratch {
  Buffer take(mlir::Type element, int64_t count);

  Expr pointer;
  int64_t used = 0;
};

/// Which tiles of an axis a task has: number `part` of the runs of `tiles`. By default all.
struct Share {
  Index part = 0;
  int64_t tiles = INT64_MAX;
};

/// Adjacent elements that fit one vector.
struct Piece {
  Index at;
  int lanes;
};

/// To write the code for elements `[first, first + size)` of a nest's result.
struct Job {
  /// Runs `body` for all combinations of digits below `counts`: as tasks if the job may have any,
  /// and otherwise in a loop.
  void spread(llvm::ArrayRef<int64_t> counts, llvm::function_ref<void(llvm::ArrayRef<Index>)> body);

  /// Cuts an axis into tiles of `step`. The body is written twice if the last tile is smaller.
  void forEachTile(int64_t extent, int64_t step, const Share &share,
                   llvm::function_ref<void(const Index &start, int64_t count)> body);

  /// Covers `axes` with tiles of `width` along the last and `rows` along the one before it, as
  /// pieces counted from `start`. With `inTasks`, the outer axes are spread.
  void forEachPiece(const Axes &axes, int64_t rows, int64_t width, const Index &start, bool inTasks,
                    llvm::function_ref<void(llvm::ArrayRef<Piece>)> body);

  /// Carries values through loops over `axes`, the last `unrolled` of which are written out.
  Exprs fold(llvm::ArrayRef<int64_t> axes, size_t unrolled, const Index &outer, Exprs values,
             llvm::function_ref<Exprs(const Index &, Exprs)> body);

  /// Cuts `count` adjacent elements into vectors.
  llvm::SmallVector<Piece> piecesOf(const Index &start, int64_t count) const;

  /// Stores the root's value, given that of the anchor if there is one.
  void finish(const Piece &piece, Expr anchorValue = {});
  /// The same for `count` adjacent elements, given the anchor's values as `piecesOf` cuts them.
  void finishRun(const Index &start, int64_t count, Exprs anchorValues = {});
  /// How many vectors `finishRun` takes as one. Their instructions then alternate, which hides the
  /// latency of a long formula.
  int interleaving() const;

  Code &code;
  Elements &elements;
  const Nest &nest;
  llvm::SmallVector<Buffer> results;
  Scratch scratch;
  Index first;
  int64_t size;
  int lanes;
  /// The number of the running task, if the nest has its kernel to itself.
  Expr task;
  int64_t wantedTasks = 1;
  int64_t tasks = 1;
};

void emitMap(Job &job);
void emitReduction(Job &job);
void emitContraction(Job &job);
void emitWinogradInput(Job &job);
void emitWinogradOutput(Job &job);
void emitScatter(Job &job);
void emitSort(Job &job);

} // namespace tenon::cpu
