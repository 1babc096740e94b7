// The verifiers that whole families of ops share.
#pragma once

#include "compiler/ttir/ir/Ops.h"

namespace tenon::ttir {

mlir::LogicalResult verifyElementwise(ElementwiseOp op);
mlir::LogicalResult verifyReduction(ReductionOp op);

} // namespace tenon::ttir
