// All the front ends, and the choice among them. A model is told apart by its content.
#pragma once

#include "compiler/frontends/Frontend.h"

namespace tenon {

/// In the order in which they are asked.
llvm::ArrayRef<const Frontend *> frontends();

/// The verified module, or null after an error.
mlir::OwningOpRef<mlir::ModuleOp> readModel(llvm::StringRef contents, llvm::StringRef fileName,
                                            mlir::MLIRContext &context);

const Frontend &frontendFor(mlir::ModuleOp module);

} // namespace tenon
