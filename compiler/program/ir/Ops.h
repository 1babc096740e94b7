// The program dialect: the commands of a .tenon file, as MLIR ops.
#pragma once

#include "compiler/program/ir/Verifiers.h"
#include "format/program_generated.h"

#include "mlir/Bytecode/BytecodeOpInterface.h"
#include "mlir/IR/Builders.h"
#include "mlir/IR/OpImplementation.h"
#include "mlir/IR/TypeUtilities.h"
#include "mlir/Interfaces/SideEffectInterfaces.h"

namespace tenon::program {

/// Of the module: `{library = dense<...> : tensor<Nxi8>, cpu = "...", features = [...]}`.
inline constexpr llvm::StringLiteral nativeAttr = "program.native";
/// Of the module: the `--target` that it was compiled for.
inline constexpr llvm::StringLiteral targetAttr = "program.target";
/// Of an argument or a result: the model's own name for it.
inline constexpr llvm::StringLiteral nameAttr = "program.name";
/// Of an argument: its position in the model, where weights had positions too.
inline constexpr llvm::StringLiteral positionAttr = "program.position";
/// Of an argument that the program may overwrite.
inline constexpr llvm::StringLiteral donatedAttr = "program.donated";

} // namespace tenon::program

#include "compiler/program/ir/Dialect.h.inc"

#define GET_OP_CLASSES
#include "compiler/program/ir/Ops.h.inc"
