// Where in a model, or in its source, an op came from.
#pragma once

#include "mlir/IR/Operation.h"

namespace tenon {

/// `file:line:column` for the first place in each file that `location` names.
llvm::SmallVector<std::string> placesOf(mlir::Location location);

/// The most helpful of them, without its folder, which would make a program's bytes depend on where
/// it was compiled. Empty if there is none.
std::string shortPlaceOf(mlir::Location location);

/// `stablehlo.add at model.mlir:12:5`
std::string describeOp(mlir::Operation *op);

} // namespace tenon
