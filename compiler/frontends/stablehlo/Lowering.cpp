#include "compiler/frontends/stablehlo/Family.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/IR/IRMapping.h"
#include "mlir/IR/Matchers.h"

using namespace mlir;

namespace tenon::stablehlo {
namespace {

StringRef reasonForRefusal(StringRef name) {
  if (!name.consume_front("stablehlo."))
    return "";
  if (llvm::is_contained({"infeed", "outfeed", "send", "recv"}, name))
    return ": a program takes data only as arguments, and gives it only as results";
  return "";
}

} // namespace

/// A model may mix TTIR with its StableHLO.
bool Lowering::isKept(Operation *op) const {
  return isa_and_present<ttir::TTIRDialect>(op->getDialect());
}

bool Lowering::isDeclaration(Operation *op) const {
  return op->getName().getStringRef() == "sdy.mesh";
}

Lowered Lowering::lowerAs(StringRef name, ValueRange operands, TypeRange results,
                          ArrayRef<NamedAttribute> attributes, Region *body) {
  OperationState state(location, name, operands, results, attributes);
  IRMapping mapping;
  if (body)
    body->cloneInto(state.addRegion(), mapping);
  Operation *op = builder.create(state);
  if (failed(op->getName().verifyInvariants(op)))
    return std::nullopt;
  return convert(op);
}

Lowered Lowering::lower(Operation *op) {
  // torch-mlir leaves these among StableHLO.
  if (isa<arith::ConstantOp>(op))
    return lowerAs("stablehlo.constant", {}, op->getResultTypes(), op->getAttrs());
  auto source = dyn_cast<SourceOp>(op);
  if (!source)
    return error() << "is not supported" << reasonForRefusal(op->getName().getStringRef());
  Checker checker(op);
  if (!source.check(checker))
    return std::nullopt;
  return source.lower(*this);
}

std::optional<Shape> Lowering::evaluate(Value tensor) {
  // No list that an op needs is longer, but a splat may claim to be.
  constexpr int64_t maxLength = 1 << 16;
  if (sizeOf(tensor) > maxLength)
    return std::nullopt;
  if (sizeOf(tensor) == 0)
    return Shape();
  ElementsAttr value;
  bool splat = false;
  if (!matchPattern(tensor, m_Constant(&value))) {
    value = ttir::splatValue(tensor);
    splat = static_cast<bool>(value);
  }
  if (!value && evaluator)
    value = evaluator(tensor);
  if (!value)
    return std::nullopt;
  Shape ints;
  for (int64_t i = 0; i < sizeOf(tensor); ++i) {
    APInt bits = elementBits(value, splat ? 0 : i);
    ints.push_back(info(elementOf(tensor)).isSigned() ? bits.getSExtValue()
                                                      : bits.getLimitedValue(INT64_MAX));
  }
  return ints;
}

std::optional<Shape> Lowering::constantInts(StringRef what, Value tensor) {
  std::optional<Shape> ints = evaluate(tensor);
  if (!ints)
    error() << "needs " << what << " to follow from constants and the shapes of the inputs";
  return ints;
}

Tensor Lowering::broadcastInDim(Value input, Ints shape, Ints dims) {
  Shape aligned(shape.size(), 1);
  for (auto [dim, size] : llvm::zip(dims, shapeOf(input)))
    aligned[dim] = size;
  return broadcast(reshape(permute(input, ascendingOrder(dims)), aligned), shape);
}

} // namespace tenon::stablehlo
