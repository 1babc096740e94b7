// A compile is a list of phases. `--dump-ir`, `--time-passes` and the line of progress name them.
#pragma once

#include "compiler/support/Options.h"

#include "mlir/IR/BuiltinAttributeInterfaces.h"
#include "mlir/Pass/PassManager.h"

namespace tenon {

struct Phase {
  llvm::StringRef name;
  /// Called at once, or while the `Compilation` that the phase was made for still exists.
  std::function<void(mlir::OpPassManager &)> addPasses;
};

using Phases = llvm::SmallVector<Phase>;

/// Writes a further file beside the running phase's IR, and says whether it could.
using DumpFile =
    std::function<mlir::LogicalResult(const llvm::Twine &suffix, llvm::StringRef text)>;

/// The ops on constants that the folder is to leave for now, since a target has a better use for
/// them.
using FindLeftOps = llvm::DenseSet<mlir::Operation *> (*)(mlir::Operation *module);

/// What the driver gives a front end or a target. Only the driver may use the runtime, which does
/// the arithmetic on constants.
struct Compilation {
  Options options;
  /// The value of a TTIR tensor that depends on constants alone; otherwise null.
  mlir::ElementsAttr (*evaluate)(mlir::Value tensor);
  /// Replaces such tensors by their values. `findLeftOps` may be null.
  std::unique_ptr<mlir::Pass> (*createFoldPass)(FindLeftOps findLeftOps);
  /// Null without `dump_ir`.
  DumpFile dump = {};
};

} // namespace tenon
