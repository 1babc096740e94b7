// The entry's `?` dimensions, as symbols.
#pragma once

#include "mlir/Dialect/Func/IR/FuncOps.h"

namespace tenon {

/// Gives each `?` of the arguments a symbol of its own.
void addSymbols(mlir::func::FuncOp entry);

/// Writes the symbols into the arguments' types, as the constraints so far have resolved them. Two
/// dimensions that must be equal then have one symbol.
void applySymbols(mlir::func::FuncOp entry);

} // namespace tenon
