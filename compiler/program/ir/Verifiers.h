// The checks that the definitions in Base.td and LibraryOps.td call.
#pragma once

#include "compiler/support/Elementwise.h"
#include "compiler/support/Types.h"

namespace tenon::program {

bool isTensor(mlir::Type type);

/// The attribute `name` must have the element type of the result of `op`.
mlir::LogicalResult verifyScalar(mlir::Operation *op, llvm::StringRef name, mlir::TypedAttr scalar);
mlir::LogicalResult verifyClamp(ElementwiseOp op, mlir::TypedAttr min, mlir::TypedAttr max);
mlir::LogicalResult verifyReshape(mlir::Operation *op);
mlir::LogicalResult verifyMatmul(mlir::Operation *op, mlir::Value lhs, mlir::Value rhs);

} // namespace tenon::program
