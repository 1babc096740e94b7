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

/// Counts the ops that a front end converts. It converts some regions twice, so nested ones can
/// outgrow what `verifyLimits` has measured.
class OpCounter {
public:
  /// Fails, with an error, once there have been too many.
  mlir::LogicalResult add(mlir::Operation *op);

private:
  int64_t count = 0;
};

/// What MLIR's parser would not survive.
mlir::LogicalResult verifyTextLimits(llvm::StringRef text, mlir::StringAttr file);
/// Needs no more of the module than that it was parsed.
mlir::LogicalResult verifyLimits(mlir::ModuleOp module);

} // namespace tenon
