// Decides which results are stored, and which loops share a kernel. The words of fuse/ and emit/:
//
//   root       An op whose result is stored.
//   inlined    Said of an op whose elements are computed where they are needed, and never stored.
//   loop nest  A root and the ops that are inlined into it. One nest of loops computes them all.
//   anchor     The reduction, matmul or the like that decides a nest's loops.
//   epilogue   The ops between the anchor and the root, which are applied while the anchor's result
//              is still in registers.
//   group      Consecutive nests that share a kernel.
//   task       What a thread takes from a kernel. Tasks are independent of one another.
//   part       One of the consecutive ranges into which all results of a group are cut. A task
//              computes the same part of each.
//
// Take `e = exp(x)` and `e / sum(e)`, with sums along the rows of a matrix. `e` is used at two
// places, and each sum is used many times, so there are three nests. But a row of each needs only
// the same row of those before it. So they are one group, whose parts are rows. A row of `e` then
// lies in a thread's scratch memory, and is read back while it is still in the cache.
//
// Inlining.h finds the nests, and `fuse` groups them. It goes through them in the program's order,
// and adds each to the last group if it can. It reorders nothing, so an unrelated op between two
// nests may keep them apart.
#pragma once

#include "compiler/targets/cpu/fuse/LoopNest.h"

namespace tenon::cpu {

/// How a group's results are cut. Each is seen as `sections` x `rows` equal pieces, and a part has
/// `rowsPerPart` rows of one section, or the rest of them. With 12 heads of 101 queries each, and
/// 48 rows to a part, each head has parts of 48, 48 and 5 queries. Where a section is one part, all
/// parts are equal, and their code knows their size.
struct Parts {
  bool areEqual() const { return rows == 1; }
  Size perSection() const { return ceilDiv(rows, rowsPerPart); }
  Size count() const { return sections * perSection(); }

  Size sections = 1;
  Size rows = 1;
  Size rowsPerPart = 1;
};

struct FusionGroup {
  llvm::SmallVector<LoopNest, 1> nests;
  /// Only for several nests. A single one is cut into tasks by its emitter.
  Parts parts = {};
};

/// The kernels for the ops of `block`, in order. `cacheBytes` is the size of a core's own cache.
std::vector<FusionGroup> fuse(mlir::Block &block, int64_t cacheBytes);

} // namespace tenon::cpu
