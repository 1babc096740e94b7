#include "compiler/frontends/stablehlo/BroadcastingOps.h"

using namespace mlir;

namespace tenon::stablehlo {
namespace {

/// The dimensions of the result that those of `operand` become.
Dims placement(Operation *op, Value operand) {
  int64_t rank = rankOf(op->getResult(0));
  auto given = op->getAttrOfType<DenseI64ArrayAttr>("broadcast_dimensions");
  if (given && rankOf(operand) < rank)
    return Dims(given.asArrayRef());
  return llvm::to_vector(llvm::seq(rank - rankOf(operand), rank));
}

std::optional<Shape> commonShape(Checker &c, Operation *op) {
  Shape shape(rankOf(op->getResult(0)), 1);
  for (Value operand : op->getOperands()) {
    Dims dims = placement(op, operand);
    if (!c.count("", "broadcast_dimensions", dims, rankOf(operand)) ||
        !c.inRange("", "broadcast_dimensions", dims, shape.size()) ||
        !c.unique("", "broadcast_dimensions", dims))
      return std::nullopt;
    for (auto [dim, size] : llvm::zip(dims, shapeOf(operand))) {
      if (shape[dim] == 1)
        shape[dim] = size;
      else if (size != 1 && !ttir::demandBroadcast(size, shape[dim]) &&
               !c.equal("", "a size that is not 1", size, shape[dim]))
        return std::nullopt;
    }
  }
  return c.shape("", "the result", op->getResult(0), shape) ? std::optional(shape) : std::nullopt;
}

/// CHLO has its own copy of each enum of `compare`, which is parsed as text: `mnemonic CASE`.
template <class EnumAttr>
void convertEnum(Operation *op, StringRef name, NamedAttrList &attributes) {
  if (auto text = op->getAttrOfType<OpaqueAttr>(name))
    if (auto value =
            symbolizeEnum<decltype(EnumAttr().getValue())>(text.getAttrData().rsplit(' ').second))
      attributes.set(name, EnumAttr::get(op->getContext(), *value));
}

Lowered lowerBroadcasting(Lowering &b, Operation *op, StringRef plain) {
  Checker c(op);
  Shape shape = *commonShape(c, op);
  Values operands = llvm::map_to_vector(op->getOperands(), [&](Value operand) -> Value {
    return b.broadcastInDim(operand, shape, placement(op, operand));
  });
  NamedAttrList attributes;
  convertEnum<ComparisonDirectionAttr>(op, "comparison_direction", attributes);
  convertEnum<ComparisonTypeAttr>(op, "compare_type", attributes);
  return b.lowerAs(plain, operands, op->getResultTypes(), attributes);
}

} // namespace
} // namespace tenon::stablehlo

#include "compiler/frontends/stablehlo/BroadcastingOps.inc"
