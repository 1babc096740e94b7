// The cpu stage: turns TTIR into calls of native kernels.
#pragma once

#include "mlir/Pass/PassManager.h"

namespace tenon::cpu {

struct Options {
  /// As LLVM names it; empty for this machine's.
  std::string cpu;
  bool exact = false;
  /// What constant f32 operands of products are stored as: `bf16`, `int8`, or empty for f32.
  std::string weightType = {};
};

/// Unless `exact`, the rewrites that trade rounding for speed. Fold constants afterwards.
void addInexactPasses(mlir::OpPassManager &passes, const Options &options);

/// Decomposes composites and lays weights out for the kernels. Fold constants afterwards.
void addLayoutPasses(mlir::OpPassManager &passes, const Options &options);

/// Replaces every TTIR op that a kernel can compute by `program.kernel`s, and links those.
void addKernelPasses(mlir::OpPassManager &passes, const Options &options);

/// Names each pass for `tenon-opt`.
void registerPasses();

} // namespace tenon::cpu
