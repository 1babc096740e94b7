#pragma once

#include "compiler/frontends/Boundary.h"

#include "mlir/Dialect/Func/IR/FuncOps.h"

namespace tenon::stablehlo {

/// From the attributes that JAX gives `entry`. Throws for a placement that Tenon lacks.
Boundary boundaryOf(mlir::func::FuncOp entry);

} // namespace tenon::stablehlo
