// The interface of the ops that come from format/elementwise.toml.
#pragma once

#include "format/Elementwise.h"

#include "mlir/IR/OpDefinition.h"

#include "compiler/support/Elementwise.h.inc"

namespace tenon {

/// The element type that the row gives for operands of `operand`; null if any is allowed.
mlir::Type resultElementType(EltwiseOpType kind, mlir::Type operand);

/// Checks the element types of `op` against its row. Shapes are each dialect's own business.
mlir::LogicalResult verifyElementTypes(ElementwiseOp op);

} // namespace tenon
