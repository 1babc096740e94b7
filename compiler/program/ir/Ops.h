// The TTNN dialect. Elementwise ops are reached through the ElementwiseOp interface.
#pragma once

#include "compiler/support/Elementwise.h"
#include "compiler/support/Types.h"

#include "mlir/Bytecode/BytecodeOpInterface.h"
#include "mlir/IR/Builders.h"
#include "mlir/IR/OpImplementation.h"
#include "mlir/IR/TypeUtilities.h"
#include "mlir/Interfaces/SideEffectInterfaces.h"

namespace tenon::ttnn {

/// Of the module: `{library = dense<...> : tensor<Nxi8>, cpu = "...", features = [...]}`.
inline constexpr llvm::StringLiteral nativeAttr = "ttnn.native";
/// Of the module: the `--target` that it was compiled for.
inline constexpr llvm::StringLiteral targetAttr = "ttnn.target";
/// Of an argument or a result: the model's own name for it.
inline constexpr llvm::StringLiteral nameAttr = "ttnn.name";
/// Of an argument: its position in the model, where weights had positions too.
inline constexpr llvm::StringLiteral positionAttr = "ttnn.position";
/// Of an argument that the program may overwrite.
inline constexpr llvm::StringLiteral donatedAttr = "ttnn.donated";

bool isTensor(mlir::Type type);

} // namespace tenon::ttnn

#include "compiler/program/ir/Dialect.h.inc"

#define GET_OP_CLASSES
#include "compiler/program/ir/Ops.h.inc"
