// Reads MLIR text, and verifies whatever any reader has read.
#pragma once

#include "compiler/frontends/Frontend.h"

namespace tenon {

/// The verified module, or null after an error. Each op's location begins with its place in `file`,
/// ahead of any that the text gives it.
mlir::OwningOpRef<mlir::ModuleOp> readMlirText(llvm::StringRef text, mlir::FileLineColLoc file,
                                               llvm::ArrayRef<const Frontend *> frontends);

/// Takes the ops that a reader has put in `block`, and gives null after an error. Each of
/// `upgraders` rewrites them before the verifier runs.
mlir::OwningOpRef<mlir::ModuleOp> toVerifiedModule(mlir::Block &block, mlir::Location file,
                                                   llvm::ArrayRef<const Frontend *> upgraders = {});

} // namespace tenon
