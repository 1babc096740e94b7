// A way out of Tenon: TTIR as Linalg on tensors, in MLIR's own dialects, for other compilers.
#pragma once

#include "mlir/Pass/PassManager.h"

namespace tenon::linalg {

/// `--ttir-to-linalg-pipeline`. Unsigned integers become signless. The body of each op is the one
/// that the kernels have, so the values are the same, but for those of the math library.
void addFromTTIRPasses(mlir::OpPassManager &passes);

} // namespace tenon::linalg
