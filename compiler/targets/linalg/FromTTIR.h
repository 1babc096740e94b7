// The form in Linalg of each of TTIR's primitives.
#pragma once

#include "mlir/Dialect/Func/IR/FuncOps.h"

namespace tenon::linalg {

/// Whether `lowerFunction` knows ops of this kind.
bool isLowerable(mlir::Operation *op);

/// Replaces the body, and makes the integers of the signature signless.
void lowerFunction(mlir::func::FuncOp function);

} // namespace tenon::linalg
