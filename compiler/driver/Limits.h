// The limits on a model that docs/security.md states. Within them the compiler's recursion fits its
// stack, and its work is in proportion to the model.
#pragma once

#include "mlir/IR/BuiltinOps.h"

namespace tenon {

/// What MLIR's parser would not survive.
mlir::LogicalResult verifyTextLimits(llvm::StringRef text, mlir::StringAttr file);
/// Needs no more of the module than that it was parsed.
mlir::LogicalResult verifyLimits(mlir::ModuleOp module);

} // namespace tenon
