// From TTIR to the ops that Tenstorrent's TT-NN has, and from those to a program's commands.
#pragma once

#include "mlir/IR/BuiltinOps.h"
#include "mlir/Pass/Pass.h"

namespace tenon::ttnn {

/// Converts the ops that TT-NN has, and leaves the rest to become kernels.
std::unique_ptr<mlir::Pass> createConvertDeviceOpsPass();

/// Converts every op. One that TT-NN lacks calls the host library, or is an error.
std::unique_ptr<mlir::Pass> createConvertFromTTIRPass();

/// Replaces each TTNN op by the command of the same meaning.
void convertToProgram(mlir::ModuleOp module);
std::unique_ptr<mlir::Pass> createConvertToProgramPass();

} // namespace tenon::ttnn
