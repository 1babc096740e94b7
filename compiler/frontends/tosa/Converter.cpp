#include "compiler/frontends/tosa/Converter.h"

#include "mlir/Dialect/Quant/IR/QuantTypes.h"
#include "mlir/IR/DialectResourceBlobManager.h"
#include "llvm/Support/SaveAndRestore.h"

using namespace mlir;

namespace tenon::tosa {

Converter::Converter(OpBuilder &builder, ModuleOp module, bool legacyCasts, int64_t batch)
    : Inliner(builder, module), legacyCasts(legacyCasts), batch(batch) {
  for (auto add : {addControlRules, addElementwiseRules, addScalingRules, addProductRules,
                   addReductionRules, addDataMovementRules, addResizeRule, addFourierRules})
    add(rules);
}

Type Converter::inputType(Type declared) const {
  auto tensor = dyn_cast<RankedTensorType>(declared);
  if (!tensor || batch <= 0 || tensor.getRank() == 0 || !tensor.isDynamicDim(0))
    return declared;
  return tensor.clone(join({batch, tensor.getShape().drop_front()}));
}

Converter::Types Converter::leafTypesOf(Type type) const {
  auto tensor = dyn_cast<TensorType>(type);
  if (!tensor)
    return {type};
  return {tensor.cloneWith(std::nullopt, storedType(tensor.getElementType()))};
}

/// Each variable is a further argument and a further result.
Lowered Converter::convertBody(func::FuncOp source, func::FuncOp target) {
  Values arguments(target.getArguments());
  for (VariableOp variable : module.getOps<VariableOp>()) {
    ElementsAttr value = initialValue(variable);
    if (!value)
      return std::nullopt;
    unsigned index = target.getNumArguments();
    DictionaryAttr attributes = builder.getDictionaryAttr({{variableAttr, value}});
    if (failed(target.insertArgument(index, value.getType(), attributes, variable.getLoc())))
      return std::nullopt;
    variables[variable.getName()] = target.getArgument(index);
  }
  Lowered results = inlineCall(source.getName(), arguments);
  if (results)
    llvm::append_range(*results, variables.values());
  return results;
}

/// A variable that the model leaves without a first value begins as zeros.
ElementsAttr Converter::initialValue(VariableOp variable) {
  llvm::SaveAndRestore<Operation *> atVariable(current, variable);
  auto shape = llvm::to_vector(variable.getVarShape().getValues<int64_t>());
  Type element = storedType(variable.getType());
  if (!toElementType(element) || llvm::any_of(shape, [](int64_t size) { return size < 0; }) ||
      !ttir::isStorableTensor(RankedTensorType::get(shape, element))) {
    error() << "needs a static shape and a supported element type";
    return {};
  }
  if (!variable.getInitialValue())
    return splatOf(RankedTensorType::get(shape, element), APInt::getZero(info(element).bits));
  auto value = dyn_cast<ElementsAttr>(variable.getInitialValueAttr());
  if (errorIf(!value || value.getShapedType().getShape() != Ints(shape),
              "initial_value is not a tensor of var_shape"))
    return {};
  return storedValue(value, element);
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
  Lowered results = rule->second(*this, op);
  if (!results || hasStopped())
    return std::nullopt;
  if (!llvm::all_of(TypeRange(*results), ttir::isStorableTensor))
    return error() << "gives a tensor larger than any memory";
  // Arithmetic may have left bits above the 48 in the i64.
  if (op->getNumOperands() > 0 && op->getNumRegions() == 0 && results->size() == 1 &&
      isInt48(op->getResult(0)))
    return arithmeticRightShift(Tensor(*this, results->front()) << 16, 16);
  return results;
}

Dims Converter::ints(Value source) {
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
