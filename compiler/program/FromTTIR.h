// The conversion of TTIR ops to the commands that call the host library.
#pragma once

#include "mlir/IR/BuiltinOps.h"
#include "mlir/Pass/Pass.h"

namespace tenon::program {

/// The command that takes the place of `op`, without its dialect. It is empty if `op` must first
/// become other ops, or a kernel.
llvm::StringRef commandOf(mlir::Operation *op);

/// Converts each op that is `wanted` and needs no kernel, and likewise the ops that this builds.
void convertSome(mlir::ModuleOp module, llvm::function_ref<bool(mlir::Operation *)> wanted);

/// Converts every TTIR op; one that needs a kernel is an error.
mlir::LogicalResult convertAll(mlir::ModuleOp module);
std::unique_ptr<mlir::Pass> createConvertFromTTIRPass();

/// Converts only constants, whose values no pass over TTIR can see afterwards.
std::unique_ptr<mlir::Pass> createHideConstantsPass();

} // namespace tenon::program
