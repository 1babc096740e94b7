// Quantized tensors are their stored integers, so each op needs its types from before that change.
#include "compiler/frontends/stablehlo/Quantization.h"
#include "compiler/frontends/ttmlir/Rule.h"

using namespace mlir;

namespace tenon::ttmlir {
namespace {

using stablehlo::QuantizationParameters;

constexpr StringLiteral fromAttr = "tenon.from", toAttr = "tenon.to";

/// Null if that side of the op is not quantized.
quant::QuantizedType quantizedSide(const Source &op, StringRef name) {
  auto type = dyn_cast_if_present<TypeAttr>(op.attribute(name));
  return type ? dyn_cast<quant::QuantizedType>(type.getValue()) : nullptr;
}

/// An unrolled op has them as two operands, from `first` on. Any other has them in its type.
QuantizationParameters parametersOf(const Source &op, quant::QuantizedType type, unsigned first) {
  Tensor x = op.operand(0);
  if (!op.operation->getName().getStringRef().ends_with("_unrolled")) {
    auto perAxis = dyn_cast<quant::UniformQuantizedPerAxisType>(type);
    need(perAxis ? x.size(perAxis.getQuantizedDimension()) == std::ssize(perAxis.getScales())
                 : isa<quant::UniformQuantizedType>(type),
         "one scale, or one for each position along an axis");
    return stablehlo::parametersOf(op.b, type, x.rank());
  }
  auto spread = [&](Tensor values) {
    return sizeOf(values) == 1 ? values.reshape({}) : values.along(x, op.integer("axis"));
  };
  return {.scale = spread(op.operand(first)), .zeroPoint = spread(op.operand(first + 1)).toIndex()};
}

Results requantize(const Source &op) {
  quant::QuantizedType from = quantizedSide(op, fromAttr), to = quantizedSide(op, toAttr);
  StringRef name = op.operation->getName().stripDialect();
  bool takesFloats = name.starts_with("quantize"), givesFloats = name.starts_with("dequantize");
  need(takesFloats == !from,
       takesFloats ? "an operand that is not quantized" : "a quantized operand");
  need(givesFloats == !to, givesFloats ? "a result that is not quantized" : "a quantized result");
  Tensor x = op.operand(0);
  if (from)
    x = stablehlo::dequantize(x, parametersOf(op, from, 1));
  if (to)
    x = stablehlo::quantize(x.atLeastF32(), parametersOf(op, to, from ? 3 : 1), to);
  return x;
}

} // namespace

void storeQuantizedTypes(ModuleOp module) {
  bool isAny = false;
  module.walk([&](Operation *op) {
    if (op->getName().getDialectNamespace() != "ttir" || op->getNumOperands() == 0 ||
        op->getNumResults() != 1 || !op->getName().getStringRef().contains("quantize") ||
        op->isRegistered())
      return;
    op->setAttr(fromAttr, TypeAttr::get(getElementTypeOrSelf(op->getOperand(0))));
    op->setAttr(toAttr, TypeAttr::get(getElementTypeOrSelf(op->getResult(0))));
    isAny = true;
  });
  if (isAny)
    stablehlo::useStorageTypes(module);
}

Rules quantizationRules() {
  return {{"quantize dequantize requantize quantize_unrolled dequantize_unrolled "
           "requantize_unrolled",
           requantize}};
}

} // namespace tenon::ttmlir
