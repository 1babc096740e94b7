// Constant folding. The runtime's library does the arithmetic, so a fold cannot disagree with a
// run.
#pragma once

#include "compiler/support/Phase.h"

#include "mlir/Pass/Pass.h"

namespace tenon {

/// Replaces TTIR that depends on constants alone by its value, unless that is much larger than
/// those constants or takes too long to compute. `findLeftOps` may be null.
std::unique_ptr<mlir::Pass> createFoldConstantsPass(FindLeftOps findLeftOps);

/// The value of a TTIR tensor that depends on constants alone; otherwise null.
mlir::ElementsAttr evaluate(mlir::Value tensor);

} // namespace tenon
