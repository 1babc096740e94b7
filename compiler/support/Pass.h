// Tenon's passes are functions of a module; this gives one a name in `tenon-opt`.
#pragma once

#include "mlir/IR/BuiltinOps.h"
#include "mlir/Pass/Pass.h"

namespace tenon {

/// Fails, with an error, if the user has asked for the compile to end.
mlir::LogicalResult checkInterrupt(mlir::Operation *op);

using PassBody = std::function<mlir::LogicalResult(mlir::ModuleOp)>;

std::unique_ptr<mlir::Pass> modulePass(llvm::StringRef name, llvm::StringRef description,
                                       PassBody body, void (*needs)(mlir::DialectRegistry &));

/// `Dialects` are those whose ops `body` creates.
template <class... Dialects>
std::unique_ptr<mlir::Pass> modulePass(llvm::StringRef name, llvm::StringRef description,
                                       PassBody body) {
  return modulePass(name, description, std::move(body),
                    [](mlir::DialectRegistry &registry) { (registry.insert<Dialects>(), ...); });
}

} // namespace tenon
