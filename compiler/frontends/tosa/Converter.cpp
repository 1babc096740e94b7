#include "compiler/frontends/tosa/Converter.h"

#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/Dialect/Quant/IR/QuantTypes.h"
#include "mlir/IR/DialectResourceBlobManager.h"
#include "llvm/Support/SaveAndRestore.h"

using namespace mlir;

namespace tenon::tosa {

Converter::Converter(OpBuilder &builder, ModuleOp module, bool legacyCasts)
    : Builder(builder, module.getLoc()), legacyCasts(legacyCasts), symbols(module) {
  for (auto add : {addControlRules, addElementwiseRules, addScalingRules, addProductRules,
                   addReductionRules, addDataMovementRules, addResizeRule, addFourierRules})
    add(rules);
}

Lowered Converter::run(Block &block, ValueRange arguments) {
  if (!bind(block.getArguments(), arguments, "passes"))
    return std::nullopt;
  for (Operation &op : block.without_terminator()) {
    if (isa<ConstShapeOp>(op))
      continue;
    if (failed(counter.add(&op)))
      return std::nullopt;
    llvm::SaveAndRestore atOp(current, &op);
    llvm::SaveAndRestore atLocation(location, op.getLoc());
    Lowered results = lower(&op);
    if (!results || !bind(op.getResults(), *results, "gives"))
      return std::nullopt;
  }
  if (!llvm::all_of(block.back().getOperandTypes(), llvm::IsaPred<TensorType>))
    return block.back().emitOpError("can pass on only tensors");
  return all(block.back().getOperands());
}

Lowered Converter::call(StringRef callee, ValueRange arguments) {
  // Each call is a few frames of the compiler's own stack.
  constexpr size_t maxCallDepth = 200;
  auto function = symbols.lookup<func::FuncOp>(callee);
  if (!function || !function.getBody().hasOneBlock() ||
      !isa<func::ReturnOp>(function.front().back()))
    return error() << "needs @" << callee << " to be one block that ends with func.return";
  if (llvm::is_contained(callStack, callee) || callStack.size() == maxCallDepth)
    return error() << "is recursive, or nests calls more than " << maxCallDepth << " deep";
  // Another call may have other shapes, so this one fills in those of a copy.
  OwningOpRef<func::FuncOp> copy = llvm::cast<func::FuncOp>(OpBuilder(function).clone(*function));
  callStack.push_back(callee);
  Lowered results = run(copy->front(), arguments);
  callStack.pop_back();
  return results;
}

Lowered Converter::lower(Operation *op) {
  if (auto custom = dyn_cast<CustomOp>(op))
    return error() << "is not supported: Tenon has no `" << custom.getOperatorName() << "` of `"
                   << custom.getDomainName() << "`";
  auto rule = rules.byName.find(op->getName().getStringRef());
  if (rule == rules.byName.end())
    return error() << "is not an operator of TOSA 1.0";
  for (Type type : op->getResultTypes())
    if (!isa<TensorType>(type) || !toElementType(storedType(getElementTypeOrSelf(type))))
      return error() << "gives " << type << ", which is not supported";
  // The verifier had to pass over every `?`, and now sees the sizes.
  if (op->getNumRegions() == 0 && failed(op->getName().verifyInvariants(op)))
    return std::nullopt;
  Lowered results = ttir::tryBuild(op, [&] { return rule->second(*this, op); });
  // Arithmetic may have left bits above the 48 in the i64.
  if (results && op->getNumOperands() > 0 && op->getNumRegions() == 0 && results->size() == 1 &&
      isInt48(op->getResult(0)))
    return arithmeticRightShift(Tensor(*this, results->front()) << 16, 16);
  return results;
}

bool Converter::bind(ValueRange sources, ValueRange values, const char *what) {
  auto fits = [&](Value source, Value value) {
    return isa<TensorType>(source.getType()) && stored(source) == elementOf(value) &&
           succeeded(verifyCompatibleShape(source.getType(), value.getType()));
  };
  if (!llvm::all_of(values.getTypes(), ttir::isStorableTensor)) {
    error() << what << " a tensor larger than any memory";
    return false;
  }
  if (!llvm::equal(sources, values, fits)) {
    error() << what << " (" << values.getTypes() << ") where (" << sources.getTypes()
            << ") is declared";
    return false;
  }
  for (auto [source, value] : llvm::zip(sources, values)) {
    Value(source).setType(typeOf(value).clone(getElementTypeOrSelf(source)));
    converted.map(source, value);
  }
  return true;
}

Converter::Values Converter::all(ValueRange sources) {
  return llvm::map_to_vector(sources, [&](Value source) { return converted.lookup(source); });
}

Shape Converter::ints(Value source) {
  return llvm::to_vector(source.getDefiningOp<ConstShapeOp>().getValues().getValues<int64_t>());
}

Type Converter::storedType(Type element) {
  if (auto quantized = dyn_cast<quant::QuantizedType>(element))
    return IntegerType::get(element.getContext(), quantized.getStorageTypeIntegralWidth(),
                            quantized.isSigned() ? IntegerType::Signless : IntegerType::Unsigned);
  return element.isInteger(48) ? IntegerType::get(element.getContext(), 64) : element;
}

ElementsAttr Converter::storedValue(ElementsAttr value, Type element) {
  Type given = value.getElementType();
  auto dense = dyn_cast<DenseElementsAttr>(value);
  if (dense && given.isInteger(48) && element.isInteger(64))
    return dense.mapValues(element, [](const APInt &bits) { return bits.sext(64); });
  if (auto resource = dyn_cast<DenseResourceElementsAttr>(value); resource && given.isInteger(48)) {
    constexpr size_t bytes = 6;
    ArrayRef<char> data = resource.getData();
    SmallVector<APInt> numbers;
    for (; data.size() >= bytes; data = data.drop_front(bytes))
      llvm::LoadIntFromMemory(numbers.emplace_back(48, 0),
                              reinterpret_cast<const uint8_t *>(data.data()), bytes);
    if (data.empty() && std::ssize(numbers) == value.getNumElements())
      return storedValue(DenseElementsAttr::get(resource.getType(), numbers), element);
  }
  if (toElementType(storedType(given)) && info(storedType(given)).bits == info(element).bits) {
    if (auto resource = dyn_cast<DenseResourceElementsAttr>(value);
        resource && !given.isInteger(48))
      return DenseResourceElementsAttr::get(resource.getType().clone(element),
                                            resource.getRawHandle());
    if (dense && given.isIntOrFloat())
      return dense.bitcast(element);
  }
  error() << "needs a dense constant of " << element << ", not this one of " << given;
  return {};
}

bool isZero(Value tensor) {
  ElementsAttr splat = ttir::splatValue(tensor);
  return splat && exactValue(scalarOf(elementOf(tensor), elementBits(splat, 0))).isZero();
}

Type accumulatorFor(Type element) {
  if (info(element).bits >= 32)
    return element;
  Builder b(element.getContext());
  return element.isInteger() ? Type(b.getI32Type()) : b.getF32Type();
}

} // namespace tenon::tosa
