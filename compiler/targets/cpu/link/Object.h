// Compiles kernels to machine code, with LLVM.
#pragma once

#include "compiler/support/Phase.h"
#include "compiler/targets/cpu/Target.h"

#include "mlir/IR/BuiltinOps.h"

#include <future>

namespace tenon::cpu {

/// The bytes of an object file, which are empty if LLVM cannot write one.
using Object = llvm::SmallString<0>;

/// Consumes `kernels`, and leaves the generation of their code, which takes longest, to another
/// thread. `dump`, unless it is null, is given their LLVM IR and assembly.
mlir::FailureOr<std::future<Object>> startObject(mlir::ModuleOp kernels, const Target &target,
                                                 const DumpFile &dump);

} // namespace tenon::cpu
