// The limits on a model that docs/security.md states. Within them the compiler's recursion fits its
// stack, and its work is in proportion to the model.
#pragma once

#include "mlir/IR/BuiltinOps.h"

namespace tenon {

/// Of brackets, regions and calls; and of attributes, among which a location holds a whole
/// traceback.
inline constexpr int64_t maxDepth = 200, maxAttributeDepth = 4000;
/// With this bound, no sum of sizes or count of bytes overflows.
inline constexpr int maxElementsLog2 = 56;
bool hasCountableSize(llvm::ArrayRef<int64_t> shape);

/// Each takes the compiler about 35 microseconds and under 1 KB, apart from its kernel.
inline constexpr int64_t maxInlinedOps = 1'000'000;

/// What MLIR's parser would not survive.
mlir::LogicalResult verifyTextLimits(llvm::StringRef text, mlir::StringAttr file);
/// Needs no more of the module than that it was parsed.
mlir::LogicalResult verifyLimits(mlir::ModuleOp module);

} // namespace tenon
