// The order of the compiler's passes, and their names for `tenon-opt`.
#pragma once

#include "compiler/driver/Compile.h"

#include "mlir/IR/DialectRegistry.h"
#include "mlir/Pass/PassManager.h"

namespace tenon {

/// Those that a model may be written in, and TTNN.
void registerDialects(mlir::DialectRegistry &registry);
void registerPasses();

struct Stage {
  /// For a progress display.
  std::string_view name;
  std::function<void(mlir::OpPassManager &)> addPasses;
};

/// `--ttir-to-ttnn-backend-pipeline`. The stages refer to `options`.
std::vector<Stage> backEndStages(const CompileOptions &options);

} // namespace tenon
