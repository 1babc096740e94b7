// The verifiers that whole families of ops share.
#pragma once

#include "compiler/ttir/ir/Ops.h"

namespace tenon::ttir {

/// `what` names the value in the error.
mlir::LogicalResult hasType(mlir::Operation *op, llvm::StringRef what, mlir::Value value,
                            const Shape &shape, mlir::Type element);
/// Whether it has this signature, and only elementwise ops of rank 0.
mlir::LogicalResult isScalarBody(mlir::Region &body, mlir::TypeRange arguments,
                                 mlir::TypeRange results);

mlir::LogicalResult verifyElementwise(ElementwiseOp op);
mlir::LogicalResult verifyReduction(ReductionOp op);

} // namespace tenon::ttir
