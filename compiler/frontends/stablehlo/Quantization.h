// Uniform quantized types, as integers and the float arithmetic that the specification gives them.
#pragma once

#include "mlir/IR/BuiltinOps.h"

namespace tenon::stablehlo {

/// Replaces each quantized type by its storage type, also in the signatures of functions. An op
/// that computes now does so on floats, between a dequantization and a quantization.
mlir::LogicalResult expandQuantizedTypes(mlir::ModuleOp module);

} // namespace tenon::stablehlo
