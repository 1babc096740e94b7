// `--weight-type`: stores the weights of batched matmuls as `bf16` or `int8`.
#pragma once

#include "compiler/ttir/build/Builder.h"

#include "mlir/IR/BuiltinOps.h"

namespace tenon::cpu {

/// `w x` becomes `(x' w')'`, since only weights on the right are narrowed.
void moveWeightsRight(ttir::DotGeneralOp op);

/// Gives whether the right side now has this type. int8 weights are symmetric, with one scale for
/// each column.
bool narrowWeights(ttir::Builder &b, ttir::DotGeneralOp op, llvm::StringRef type);

/// Says why the option had no effect, or none on weights that a user would expect it to narrow.
void warnOfWideWeights(mlir::ModuleOp module, llvm::StringRef type, bool isAnyNarrow);

} // namespace tenon::cpu
