// What the rewrites of a batched matmul's operands have in common.
#pragma once

#include "compiler/ttir/build/Builder.h"

namespace tenon::cpu {

/// Whether `operand` is a view of a constant that can be stored in another layout or type.
bool isWeight(mlir::Value operand);

/// Converts a tensor under its views, where that fuses with what gave the tensor.
mlir::Value underViews(ttir::Builder &b, mlir::Value tensor,
                       llvm::function_ref<mlir::Value(ttir::Tensor)> convert);

/// Gives the users of `op` its result combined with `other`, which has one element for each column.
void adjustResult(ttir::Builder &b, ttir::DotGeneralOp op, EltwiseOpType kind, mlir::Value other);

} // namespace tenon::cpu
