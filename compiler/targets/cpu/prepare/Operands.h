// What the rewrites of a batched matmul's operands have in common.
#pragma once

#include "compiler/targets/cpu/fuse/FusionKind.h"
#include "compiler/ttir/build/Builder.h"

namespace tenon::cpu {

/// `op` may be null.
bool isOfKind(mlir::Operation *op, EltwiseOpType kind);

/// Whether it is f32, bf16 or f16.
bool isCommonFloat(mlir::Type element);

/// Whether `op`, which may be null, casts bf16 or f16 to f32.
bool widensFloats(mlir::Operation *op);

/// The same views of the narrow floats, if `tensor` is a view of widened ones.
mlir::Value withoutWidening(ttir::Builder &b, mlir::Value tensor);

/// Whether `operand` is a view of a constant that can be stored in another layout or type.
bool isWeight(mlir::Value operand);

/// Converts a tensor under its views, where that fuses with what gave the tensor.
mlir::Value underViews(ttir::Builder &b, mlir::Value tensor,
                       llvm::function_ref<mlir::Value(ttir::Tensor)> convert);

/// Gives the users of `op` its result combined with `other`, which has one element for each column.
void adjustResult(ttir::Builder &b, ttir::DotGeneralOp op, EltwiseOpType kind, mlir::Value other);

} // namespace tenon::cpu
