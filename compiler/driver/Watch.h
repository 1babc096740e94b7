// Shows a compile to its user: the IR after each phase, the time of each pass, and its progress.
#pragma once

#include "compiler/driver/Compile.h"
#include "compiler/driver/Progress.h"
#include "compiler/support/Phase.h"

#include "mlir/IR/BuiltinOps.h"
#include "mlir/Support/Timing.h"

namespace tenon {

class Watch {
public:
  /// Throws if the folder of `dump_ir` cannot be written.
  Watch(const CompileOptions &options, mlir::MLIRContext &context);

  /// Writes the model as it was given. Call it before the first phase.
  mlir::LogicalResult dumpModel(llvm::StringRef model);
  /// Ends the phase before this one.
  void beginPhase(llvm::StringRef name);
  /// Times `passes` as a part of the running phase.
  void time(mlir::PassManager &passes) { passes.enableTiming(phaseTime); }
  /// Writes the IR as the running phase has left it, or reports why it cannot.
  mlir::LogicalResult dumpIr(mlir::ModuleOp module, bool hasFailed);
  /// Null without `dump_ir`.
  DumpFile dumper();
  void warn(const std::string &message);

private:
  mlir::LogicalResult dump(const llvm::Twine &suffix, llvm::StringRef text);

  const CompileOptions &options;
  mlir::MLIRContext &context;
  /// What the names of this compile's files begin with, as in `dump/001`. Empty without `dump_ir`.
  std::string prefix;
  int phaseNumber = 0;
  llvm::StringRef phaseName = "model";

  // The times are printed as `timing` is destroyed, and so after the line of progress is gone.
  mlir::DefaultTimingManager timing;
  mlir::TimingScope totalTime, phaseTime;
  Progress progress;
};

} // namespace tenon
