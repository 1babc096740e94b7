#include "compiler/frontends/stablehlo/Family.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/IR/IRMapping.h"
#include "mlir/IR/Matchers.h"
#include "llvm/Support/SaveAndRestore.h"

using namespace mlir;

namespace tenon::stablehlo {
namespace {

/// Each call is a few frames of the compiler's own stack.
constexpr size_t maxCallDepth = 200;

StringRef reasonForRefusal(StringRef name) {
  if (!name.consume_front("stablehlo."))
    return "";
  if (llvm::is_contained({"infeed", "outfeed", "send", "recv"}, name))
    return ": a program takes data only as arguments, and gives it only as results";
  return "";
}

} // namespace

// While a function is converted, a tuple or token is a cast of its tensors that nothing outlives.
Values leaves(ValueRange values) {
  Values tensors;
  for (Value value : values) {
    if (isa<TupleType, TokenType>(value.getType()))
      llvm::append_range(tensors, value.getDefiningOp()->getOperands());
    else
      tensors.push_back(value);
  }
  return tensors;
}

Values Lowering::regroup(TypeRange types, ValueRange tensors) {
  Values values;
  for (Type type : types) {
    ValueRange own = tensors.take_front(leafTypes(type).size());
    tensors = tensors.drop_front(own.size());
    values.push_back(
        isa<TupleType, TokenType>(type)
            ? UnrealizedConversionCastOp::create(builder, location, type, own).getResult(0)
            : own.front());
  }
  return values;
}

Lowered Lowering::run(Region &region, ValueRange arguments) {
  IRMapping mapping;
  mapping.map(region.getArguments(), regroup(region.getArgumentTypes(), arguments));
  for (Operation &op : region.front().without_terminator()) {
    Lowered results = lower(builder.clone(op, mapping));
    if (!results)
      return std::nullopt;
    mapping.map(op.getResults(), regroup(op.getResultTypes(), *results));
  }
  Values returned;
  for (Value value : region.front().back().getOperands())
    returned.push_back(mapping.lookupOrDefault(value));
  return leaves(returned);
}

Lowered Lowering::call(StringRef callee, ValueRange arguments) {
  auto function = symbols.lookup<func::FuncOp>(callee);
  auto fail = [&] { return current ? error() : function.emitOpError(); };
  if (!function || function.isExternal())
    return fail() << "needs the body of @" << callee << ", which the model does not hold";
  // JAX ends the comparator of an ApproxTopK with `stablehlo.return`.
  if (!function.getBody().hasOneBlock() ||
      function.front().back().getName().stripDialect() != "return")
    return function.emitOpError("must be one block that ends with a return");
  if (llvm::is_contained(callStack, callee))
    return fail() << "is recursive, which is not supported: @" << llvm::join(callStack, " -> @")
                  << " -> @" << callee;
  if (callStack.size() == maxCallDepth)
    return fail() << "nests calls more than " << maxCallDepth << " deep";
  SmallVector<Type> parameters = leafTypes(function.getArgumentTypes());
  if (!llvm::equal(parameters, arguments.getTypes(), compatible))
    return fail() << "passes (" << arguments.getTypes() << ") to @" << callee << ", which takes ("
                  << parameters << ")";
  callStack.push_back(callee);
  Lowered results = run(function.getBody(), arguments);
  callStack.pop_back();
  return results;
}

Lowered Lowering::lowerAs(StringRef name, ValueRange operands, TypeRange results,
                          ArrayRef<NamedAttribute> attributes, Region *body) {
  OperationState state(location, name, operands, results, attributes);
  if (IRMapping mapping; body)
    body->cloneInto(state.addRegion(), mapping);
  Operation *op = builder.create(state);
  if (failed(op->getName().verifyInvariants(op)))
    return std::nullopt;
  return lower(op);
}

/// Takes `op`, a copy whose operands are TTIR values, and erases it.
Lowered Lowering::lower(Operation *op) {
  if (isa_and_present<ttir::TTIRDialect>(op->getDialect()))
    return ValueRange(op->getResults());
  if (failed(counter.add(op)))
    return std::nullopt;
  llvm::SaveAndRestore atOp(current, op);
  llvm::SaveAndRestore atLocation(location, op->getLoc());
  Lowered results = ttir::tryBuild(op, [&] { return dispatch(op); });
  if (!results || stopped)
    return std::nullopt;
  TypeRange given(*results);
  SmallVector<Type> declared = leafTypes(op->getResultTypes());
  if (!llvm::equal(given, declared, compatible))
    return error() << "gives (" << given << "), but is declared to give (" << declared << ")";
  op->erase();
  return results;
}

Lowered Lowering::dispatch(Operation *op) {
  if (auto callOp = dyn_cast<func::CallOp>(op))
    return call(callOp.getCallee(), leaves(op->getOperands()));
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

Values Lowering::orStop(const Lowered &lowered) {
  stopped |= !lowered;
  return lowered.value_or(Values());
}

std::optional<Shape> Lowering::evaluate(Value tensor) {
  // No list that an op needs is longer, but a splat may claim to be.
  constexpr int64_t maxLength = 1 << 16;
  if (sizeOf(tensor) > maxLength)
    return std::nullopt;
  ElementsAttr value;
  bool splat = false;
  if (sizeOf(tensor) > 0 && !matchPattern(tensor, m_Constant(&value))) {
    value = ttir::splatValue(tensor);
    splat = static_cast<bool>(value);
    if (!value && evaluator)
      value = evaluator(tensor);
    if (!value)
      return std::nullopt;
  }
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
