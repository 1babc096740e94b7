// What the emitter of each kind of nest is given, and the loops that they all build from.
// fuse/Fusion.h defines nest, root, anchor, epilogue, task and part.
#pragma once

#include "compiler/targets/cpu/Target.h"
#include "compiler/targets/cpu/emit/DryRun.h"
#include "compiler/targets/cpu/fuse/LoopNest.h"

namespace tenon::cpu {

/// Adjacent elements that fit one vector.
struct VectorSpan {
  static VectorSpan from(const Index &start, Lanes lanes) {
    return {start + Index::lane(lanes), lanes};
  }
  /// The position of the first lane.
  Index start() const { return at - Index::lane(lanes); }

  /// The position of every lane.
  Index at;
  Lanes lanes;
};

/// The consecutive tiles of an axis that one task has: `tiles` of them, from `number * tiles` on.
/// By default it has all.
struct Chunk {
  Index number = 0;
  Size tiles = INT64_MAX;
};

/// How `forEachTileOfVectors` covers its axes.
struct Tiling {
  /// A tile's extents along the last axis but one, and along the last.
  int64_t rows = 1;
  int64_t width = 1;
  /// The flat position of the first element.
  Index start = 0;
  /// Whether the outer axes may be shared among tasks.
  bool isParallel = true;
};

/// Writes the loops that compute elements `[first, first + size)` of a nest's result: all of it, or
/// one part.
struct LoopEmitter {
  //===--- Loops ---===//

  /// Runs `body` for all combinations of counters below `extents`: each as a task if the nest may
  /// have several, and otherwise in a loop.
  void distribute(const Axes &extents,
                  llvm::function_ref<void(llvm::ArrayRef<Index> counters)> body);

  /// Writes the nest in two ways, each with tasks and scratch of its own. A call takes the first if
  /// `claim` holds.
  using Variant = llvm::function_ref<void(LoopEmitter &)>;
  void chooseVariant(Claim claim, Variant ifTrue, Variant ifFalse);

  /// A loop over [0, extent), or just the body if the extent is 1.
  void forEach(Size extent, llvm::function_ref<void(const Index &)> body);

  /// Cuts an axis into tiles of `step`, and visits those of `chunk`. If the last tile is smaller,
  /// the body is written twice: 37 in steps of 8 is a loop of 4 with a count of 8, and then a count
  /// of 5.
  /// Of a symbolic axis, what is left after the whole tiles goes in a loop of pieces: see `Tail`.
  void forEachTile(Size extent, int64_t step, int64_t piece, const Chunk &chunk,
                   llvm::function_ref<void(const Index &start, Size count)> body);

  /// Takes the start and the count of a piece and the values so far, and gives the next ones.
  using Tail = llvm::function_ref<Exprs(const Index &, Size, Exprs)>;
  /// Carries `values` through what is left of an axis after its whole tiles of `step`. A static
  /// rest is one piece. A symbolic one is a loop over pieces of up to `piece`, which is one vector
  /// or one row, and whose count is symbolic too unless it is sure to be full.
  Exprs accumulateTail(Size extent, int64_t step, int64_t piece, const Exprs &values, Tail body);

  /// Covers `axes` with tiles, and gives `body` the vectors of each, row by row.
  void forEachTileOfVectors(const Axes &axes, const Tiling &tiling,
                            llvm::function_ref<void(llvm::ArrayRef<VectorSpan>)> body);

  /// Takes a flat index and the values so far, and gives the next ones.
  using Step = llvm::function_ref<Exprs(const Index &, Exprs)>;

  /// Carries `values` through loops over `axes`, the last `unrolled` of which are written out.
  /// `outer` is the flat index of any loops around these.
  Exprs accumulate(const Axes &axes, Exprs values, Step step, size_t unrolled = 0,
                   const Index &outer = 0);

  /// Cuts `count` adjacent elements into vectors. A symbolic count must fit one.
  llvm::SmallVector<VectorSpan> spansOf(const Index &start, Size count) const;

  //===--- Results ---===//

  /// Applies the epilogue to the anchor's value, if the nest has one, and stores the root's.
  void storeRoot(const VectorSpan &span, Expr anchorValue = {});
  /// The same for `count` adjacent elements, given the anchor's values as `spansOf` cuts them.
  void storeRootRange(const Index &start, Size count, llvm::ArrayRef<Expr> anchorValues = {});
  /// How many vectors `storeRootRange` takes as one. Their instructions then alternate, which hides
  /// the latency of a long formula.
  int interleaving() const;

  const Target &target;
  Code &code;
  ElementEmitter &elements;
  Indexer &indexer;
  const LoopNest &nest;
  /// For each result of the root.
  llvm::SmallVector<Buffer> results;
  Scratch scratch;
  Index first;
  Size size;
  /// Of a whole vector.
  int lanes;

  /// The number of the running task, if the nest has its kernel to itself.
  Expr task;
  /// How many tasks the nest's work is worth, and how many `distribute` has made of it.
  Size wantedTasks = 1;
  Size tasks = 1;
};

/// The counters of loops over `extents`, given the number of the iteration among all of them.
llvm::SmallVector<Index> countersOf(Indexer &indexer, Expr iteration, const Axes &extents);

/// Runs `body` for the iterations below `total` that `task` has, where each task has `perTask`.
void forEachOfTask(Code &code, Expr task, Size perTask, Size total,
                   llvm::function_ref<void(Expr iteration)> body);

// The emitter of each kind of nest.
void emitMap(LoopEmitter &loops);
void emitReduction(LoopEmitter &loops);
void emitContraction(LoopEmitter &loops);
void emitQuantizedMatmul(LoopEmitter &loops);
void emitAttention(LoopEmitter &loops);
void emitWinogradInput(LoopEmitter &loops);
void emitWinogradOutput(LoopEmitter &loops);
void emitScatter(LoopEmitter &loops);
void emitSort(LoopEmitter &loops);
void emitRunningTotal(LoopEmitter &loops);

} // namespace tenon::cpu
