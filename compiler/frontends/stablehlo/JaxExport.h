// The file that `jax.export.Exported.serialize` writes: portable bytecode, and how to call it.
#pragma once

#include "mlir/IR/BuiltinOps.h"

namespace tenon {

namespace jax {
struct Exported;
} // namespace jax

class JaxExport {
public:
  /// Empty unless `bytes` are such a file. They must outlive the result.
  static std::optional<JaxExport> from(llvm::StringRef bytes);

  llvm::StringRef bytecode() const;

  /// Gives the `main` that was read from the bytecode the arguments of the Python function: without
  /// the choice of a platform, and with those that it does not use.
  mlir::LogicalResult restoreArguments(mlir::ModuleOp module) const;

private:
  explicit JaxExport(const jax::Exported *exported) : exported(exported) {}

  const jax::Exported *exported;
};

} // namespace tenon
