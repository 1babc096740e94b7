// TT-NN's ops take few dimensions, so an op on more treats neighbours as one where it can.
#pragma once

#include "mlir/IR/BuiltinOps.h"

namespace tenon::ttnn {

inline constexpr int64_t mostDimensions = 4;

/// Puts reshapes around each op that then has at most `mostDimensions`, and otherwise has more.
void foldRanks(mlir::ModuleOp module);

} // namespace tenon::ttnn
