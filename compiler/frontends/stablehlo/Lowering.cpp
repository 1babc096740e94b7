#include "compiler/frontends/stablehlo/Family.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "mlir/IR/IRMapping.h"
#include "mlir/IR/Matchers.h"

#include "compiler/support/sizes/Symbols.h"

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
  return op->isRegistered() && isa<ttir::TTIRDialect>(op->getDialect());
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
  if (isa<tensor::EmptyOp>(op) && ttir::isStorableTensor(op->getResult(0).getType()))
    return zeros(shapeOf(op->getResult(0)), elementOf(op->getResult(0)));
  auto source = dyn_cast<SourceOp>(op);
  if (std::optional<Lowered> foreign = !source && lowerForeign ? lowerForeign(op) : std::nullopt)
    return *foreign;
  if (!source)
    return error() << "is not supported" << reasonForRefusal(op->getName().getStringRef());
  Checker checker(op);
  if (!source.check(checker))
    return std::nullopt;
  return source.lower(*this);
}

/// JAX passes its dimension variables to each function, with their names.
void Lowering::noteCall(func::FuncOp callee, ValueRange arguments) {
  Symbols &symbols = Symbols::of(builder.getContext());
  for (auto [index, argument] : llvm::enumerate(
           arguments.take_front(std::min<size_t>(arguments.size(), callee.getNumArguments())))) {
    auto name = callee.getArgAttrOfType<StringAttr>(index, "jax.global_constant");
    if (!name || symbols.openDimensions.empty() || symbols.findSymbol(name))
      continue;
    if (std::optional<Shape> value = evaluate(argument); value && value->size() == 1)
      symbols.rename(value->front(), name);
  }
}

std::optional<Dims> Lowering::staticInts(StringRef what, Value tensor) {
  std::optional<Shape> sizes = constantInts(what, tensor);
  return sizes ? std::optional(sizes->staticValues()) : std::nullopt;
}

std::optional<Shape> Lowering::constantInts(StringRef what, Value tensor) {
  std::optional<Shape> ints = evaluate(tensor);
  if (!ints)
    error() << "needs " << what << " to follow from constants and the shapes of the inputs";
  return ints;
}

Tensor Lowering::broadcastInDim(Value input, const Shape &shape, Ints dims) {
  Shape aligned(shape.size(), 1);
  for (auto [dim, size] : llvm::zip(dims, shapeOf(input)))
    aligned[dim] = size;
  return broadcast(reshape(permute(input, ascendingOrder(dims)), aligned), shape);
}

} // namespace tenon::stablehlo
