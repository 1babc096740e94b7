// Compiles kernels to machine code, with LLVM.
#pragma once

#include "compiler/support/Phase.h"
#include "compiler/targets/cpu/Target.h"

#include "mlir/IR/BuiltinOps.h"

namespace tenon::cpu {

/// Consumes `kernels`. `dump`, unless it is null, is given their LLVM IR and assembly.
mlir::LogicalResult writeObject(mlir::ModuleOp kernels, const Target &target,
                                llvm::raw_pwrite_stream &object, const DumpFile &dump);

} // namespace tenon::cpu
