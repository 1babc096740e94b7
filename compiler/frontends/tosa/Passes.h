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

// Text from before TOSA 1.0.

/// Readies `text` for a parser that does not verify. True if it then needs `upgradeClamps`.
bool exposeOldClamps(std::string &text);
/// Rewrites `min_int`, `max_int`, `min_fp` and `max_fp` in IR that is not yet verified.
void upgradeClamps(mlir::Operation *root);
/// For text that could not be read: says so if it predates TOSA 1.0, and is otherwise empty.
std::string explainOldSyntax(llvm::StringRef text);

} // namespace tenon::tosa
