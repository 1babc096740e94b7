// Makes a program show each op's result as it runs, for `tenon diff`.
#pragma once

#include "compiler/driver/Compile.h"

#include "mlir/Dialect/Func/IR/FuncOps.h"

namespace tenon {

/// Adds a `program.observe` after each TTIR op that computes, also in loops and branches.
void addObservers(mlir::func::FuncOp entry, Observe which);

} // namespace tenon
