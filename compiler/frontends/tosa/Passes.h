// The TOSA front end. MLIR's dialect parses and verifies; its folders are never run, since they
// give wrong values for infinities, NaN and casts.
#pragma once

#include "mlir/IR/BuiltinOps.h"
#include "mlir/Pass/Pass.h"

namespace tenon::tosa {

struct Options : mlir::PassPipelineOptions<Options> {
  Option<std::string> cast{*this, "cast", llvm::cl::desc("spec or legacy"), llvm::cl::init("spec")};
  Option<int64_t> batch{*this, "batch", llvm::cl::desc("The size of each argument's leading `?`")};
};

void registerDialects(mlir::DialectRegistry &registry);
void registerPasses();

bool holdsTosa(mlir::ModuleOp module);

/// `--convert-tosa-to-ttir`. Converts each public function, with its calls inlined, and drops the
/// private ones. Arguments must have static shapes, but for a leading `?` if `batch` gives it.
/// `castMode` is `spec` or `legacy`.
std::unique_ptr<mlir::Pass> createConvertToTTIRPass(const std::string &castMode, int64_t batch = 0);

} // namespace tenon::tosa
