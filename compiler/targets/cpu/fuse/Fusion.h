// Decides which results are stored, and which nests share a kernel.
#pragma once

#include "compiler/targets/cpu/fuse/LoopNest.h"

namespace tenon::cpu {

/// Consecutive nests in one kernel. Each task computes the same part of every nest, and reads of
/// the earlier nests only that part, which is still in its cache: a row of a softmax, a head of
/// attention, or all of a small model.
struct Group {
  llvm::SmallVector<Nest, 1> nests;
  int64_t parts = 1;
};

/// The kernels for the ops of `block`, in order.
std::vector<Group> fuse(mlir::Block &block, int64_t cacheBytes);

} // namespace tenon::cpu
