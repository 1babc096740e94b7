// tt-mlir's binaries hold a program for each function, and its runner runs them all. A .tenon file
// holds one program, which therefore does what all of them do.
#pragma once

#include "mlir/Dialect/Func/IR/FuncOps.h"

namespace tenon {

/// As `findEntry`. But in place of several public functions without a `main`, it makes one that
/// takes all their arguments and gives all their results, with names such as `clamp.arg0`.
mlir::func::FuncOp findOrJoinEntries(mlir::ModuleOp module);

} // namespace tenon
