// The conversion of TTIR to library ops.
#pragma once

#include "mlir/IR/BuiltinOps.h"
#include "mlir/Pass/Pass.h"

namespace tenon::ttnn {

/// Converts every TTIR op; one that needs a kernel is an error.
mlir::LogicalResult convertFromTTIR(mlir::ModuleOp module);
std::unique_ptr<mlir::Pass> createConvertFromTTIRPass();

/// Converts only the ops that Tenstorrent's TT-NN has, leaving the rest to become kernels.
std::unique_ptr<mlir::Pass> createConvertDeviceOpsPass();

/// Converts only constants, whose values no pass over TTIR can see afterwards.
std::unique_ptr<mlir::Pass> createHideConstantsPass();

} // namespace tenon::ttnn
