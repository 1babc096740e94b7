// The passes of the cpu target, in order.
#pragma once

#include "compiler/support/Phase.h"
#include "compiler/targets/cpu/Target.h"

#include "mlir/IR/BuiltinOps.h"

namespace tenon::cpu {

/// Only for the JAX device, whose eager ops should not wait for LLVM.
mlir::LogicalResult leaveTinyProgramToLibrary(mlir::ModuleOp module);

/// Unless the target is exact, replaces the products and the softmax of attention by `ttir.attend`.
mlir::LogicalResult fuseAttention(mlir::ModuleOp module, const Target &target);

/// Narrows the ops of which only a slice is read.
mlir::LogicalResult dropUnreadRows(mlir::ModuleOp module, const Target &target);

/// With a weight type, `w x` becomes `(x' w')'`, since only weights on the right are narrowed.
mlir::LogicalResult orientWeights(mlir::ModuleOp module, const Target &target);

mlir::LogicalResult rewriteInexactly(mlir::ModuleOp module, const Target &target);

mlir::LogicalResult cutInvertedResiduals(mlir::ModuleOp module, const Target &target);
mlir::LogicalResult splitComplexSums(mlir::ModuleOp module);
mlir::LogicalResult shortenSorts(mlir::ModuleOp module);

/// Rewrites each batched matmul's right side into the layout that its kernel reads best.
mlir::LogicalResult layOutOperands(mlir::ModuleOp module, const Target &target);

/// Moves TTIR into kernel functions, and leaves `program.kernel` ops that call them.
mlir::LogicalResult outlineKernels(mlir::ModuleOp module, const Target &target);

/// Turns each kernel function into loops over vectors.
mlir::LogicalResult emitKernels(mlir::ModuleOp module, const Target &target);

/// Compiles the kernels to one shared object, which becomes an attribute of the module. `dump`,
/// unless it is null, is given their LLVM IR and assembly.
mlir::LogicalResult linkKernels(mlir::ModuleOp module, const Target &target, const DumpFile &dump);

} // namespace tenon::cpu
