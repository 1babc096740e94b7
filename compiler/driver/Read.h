// Reads a model of any kind, told apart by its content.
#pragma once

#include "mlir/IR/BuiltinOps.h"

namespace tenon {

/// The verified module, or null after an error. In text, each op's location begins with its place
/// in `fileName`, ahead of any that the text gives it.
mlir::OwningOpRef<mlir::ModuleOp> readModel(llvm::StringRef model, llvm::StringRef fileName,
                                            mlir::MLIRContext &context);

} // namespace tenon
