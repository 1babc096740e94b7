// `ttir.linear_algebra`, which only the front ends and the conversion to commands need to know.
#pragma once

#include "compiler/ttir/ir/Ops.h"

#define GET_OP_CLASSES
#include "compiler/ttir/ir/LinearAlgebraOp.h.inc"

namespace tenon::ttir {

mlir::LogicalResult verifyLinearAlgebra(mlir::Operation *op, llvm::StringRef kind);

} // namespace tenon::ttir
