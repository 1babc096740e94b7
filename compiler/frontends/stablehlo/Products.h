// What dot products and convolutions have in common.
#pragma once

#include "compiler/frontends/stablehlo/Family.h"

namespace tenon::stablehlo {

/// The factors have one element type. Quantized ones, and JAX's mixed 8-bit floats, may differ.
bool checkFactors(Checker &c, llvm::StringRef label, mlir::Value lhs, mlir::Value rhs);
bool checkPrecisions(Checker &c, llvm::StringRef label, mlir::ArrayAttr precisions);

/// The type to multiply in: `result`, unless converting the factors to it would lose something.
mlir::Type productType(mlir::Value lhs, mlir::Value rhs, mlir::Type result);

} // namespace tenon::stablehlo
