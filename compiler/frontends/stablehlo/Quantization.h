// Uniform quantized types, as integers and the float arithmetic that the specification gives them.
#pragma once

#include "compiler/ttir/build/Builder.h"

#include "mlir/Dialect/Quant/IR/QuantTypes.h"
#include "mlir/IR/BuiltinOps.h"

namespace tenon::stablehlo {

struct QuantizationParameters {
  ttir::Tensor scale, zeroPoint;
};

/// They broadcast against a tensor of rank `rank`. Zero points are integers twice as wide as the
/// storage, so that subtracting one cannot wrap.
QuantizationParameters parametersOf(ttir::Builder &b, mlir::Type element, int64_t rank);
ttir::Tensor dequantize(ttir::Tensor x, const QuantizationParameters &parameters);
ttir::Tensor quantize(ttir::Tensor x, const QuantizationParameters &parameters,
                      mlir::quant::QuantizedType to);

/// Replaces each quantized type by its storage type, also in the signatures of functions.
void useStorageTypes(mlir::ModuleOp module);
/// The same, after making each op that computes do so on floats, between a dequantization and a
/// quantization.
mlir::LogicalResult expandQuantizedTypes(mlir::ModuleOp module);

} // namespace tenon::stablehlo
