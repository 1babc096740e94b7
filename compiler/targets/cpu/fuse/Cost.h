// Rough costs, for choosing what to fuse and how to share out work. They are the same for every
// CPU.
#pragma once

#include "mlir/IR/Operation.h"

#include "compiler/support/sizes/Size.h"

namespace tenon::cpu {

/// The instructions that compute one vector of a pointwise op's result; 0 for any other op. This is
/// a measure of the size of code.
int instructionsOf(mlir::Operation *op);

/// The cycles that compute all of an op's result, and those that store it.
Size cyclesOf(mlir::Operation *op);
Size cyclesToStore(mlir::Value tensor);

/// Into how many tasks to cut work. This ignores the number of threads, so that a program gives the
/// same bits on any number.
///
///     cycles          tasks
///     15,000          1
///     16,000          4
///     400,000         100
///     2,000,000       256
Size taskCountFor(Size cycles);

} // namespace tenon::cpu
