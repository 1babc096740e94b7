// What a model says of its function's arguments and results. Exporters write this in attributes and
// locations that belong to no dialect.
#pragma once

#include "mlir/Dialect/Func/IR/FuncOps.h"

namespace tenon {

/// The model's own names; null where it gives none.
mlir::Attribute argumentName(mlir::func::FuncOp function, unsigned index);
mlir::Attribute resultName(mlir::func::FuncOp function, unsigned index);

/// Whether the model gives an argument up, as `donate_argnums` does in JAX.
bool isDonor(mlir::func::FuncOp function, unsigned index);

} // namespace tenon
