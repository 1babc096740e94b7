// The calls that stand for tt-mlir's ops: StableHLO's custom calls `@tt.*`, and `ttcore.composite`.
#pragma once

#include "mlir/IR/BuiltinOps.h"

namespace tenon::ttmlir {

/// Replaces each by the op of tt-mlir's TTIR, which the import then reads.
mlir::LogicalResult replaceCallsByOps(mlir::ModuleOp module);

} // namespace tenon::ttmlir
