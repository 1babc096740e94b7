// The rewrites of TTIR that every target shares.
#pragma once

#include "compiler/ttir/ir/Ops.h"

#include "mlir/Pass/PassManager.h"

namespace tenon::ttir {

/// Of a module that is compiled with `EntryOptions::isForJaxDevice`.
inline constexpr llvm::StringLiteral jaxDeviceAttr = "tenon.jax_device";

/// Of an add that may be fused with the multiply that gives its first operand.
inline constexpr llvm::StringLiteral mayFuseAttr = "ttir.may_fuse";

/// Canonicalization and CSE, which keep every bit and leave no computation on empty tensors. Unless
/// `exact`, also the merging of batch norms. Other arithmetic on constants is left for the folder.
void addSimplifyPasses(mlir::OpPassManager &passes, bool exact);

/// Merges the per-channel constants that follow a convolution or a dot into one scale and one
/// shift.
std::unique_ptr<mlir::Pass> createMergeBatchNormPass();

/// Moves each function's checks, and the ops that they need, before its other ops.
std::unique_ptr<mlir::Pass> createHoistChecksPass();

/// Replaces every composite by primitives.
std::unique_ptr<mlir::Pass> createDecomposePass();
std::unique_ptr<mlir::Pass> createExpandRunningTotalsPass();

/// Replaces every dot_general by views around one that `isBatchMatmul`.
std::unique_ptr<mlir::Pass> createDotToBatchMatmulPass();

/// Whether `op` is [B, M, K] times [B, K, N], as `Builder::batchMatmul` builds it.
bool isBatchMatmul(DotGeneralOp op);

/// Names each pass for `tenon-opt`.
void registerPasses();

} // namespace tenon::ttir
