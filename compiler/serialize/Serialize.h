// From TTNN to the bytes of a .tenon file.
#pragma once

#include "runtime/Buffer.h"

#include "mlir/Dialect/Func/IR/FuncOps.h"

namespace tenon {

/// Consumes `entry`: the memory plan adds copies to it, and its resources move into the image.
/// The same function always gives the same bytes. Throws a `runtime::Error` if memory runs out.
mlir::FailureOr<runtime::Buffer> serialize(mlir::func::FuncOp entry);

/// `file:line:column` for the first place in each file that `location` names.
llvm::SmallVector<std::string> placesOf(mlir::Location location);

} // namespace tenon
