// The cpu target: turns TTIR into calls of native kernels.
#pragma once

#include "compiler/support/Phase.h"

namespace tenon::cpu {

/// From simplified TTIR to a program.
Phases phases(const Compilation &compilation);

/// The first of those, which replace every TTIR op that a kernel can compute.
Phases kernelPhases(const Compilation &compilation);

/// The transpositions and conversions of weights, which the target stores in a form of its own.
llvm::DenseSet<mlir::Operation *> findOpsLeftForLayout(mlir::Operation *module);

/// Those that kernels are written in.
void registerKernelDialects(mlir::DialectRegistry &registry);

/// Names each pass for `tenon-opt`.
void registerPasses();

} // namespace tenon::cpu
