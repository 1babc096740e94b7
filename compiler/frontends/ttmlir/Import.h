// tt-mlir's TTIR, which has far more ops than Tenon's and lets element types mix.
#pragma once

#include "compiler/ttir/build/Builder.h"

#include "mlir/IR/BuiltinOps.h"
#include "mlir/Pass/Pass.h"

namespace tenon::ttmlir {

void registerDialects(mlir::DialectRegistry &registry);

/// Takes a module that is not yet verified, and leaves only Tenon's own TTIR in it.
mlir::LogicalResult import(mlir::ModuleOp module);
/// Builds an op that `import` has set aside for its `?` dimensions, now that its operands have
/// their shapes. Empty for any other op.
std::optional<ttir::Lowered> importOpen(mlir::Operation *aside);

std::unique_ptr<mlir::Pass> createImportPass();

} // namespace tenon::ttmlir
