#include "compiler/frontends/stablehlo/Types.h"

#include "mlir/Dialect/Quant/IR/QuantTypes.h"
#include "mlir/IR/TypeUtilities.h"

using namespace mlir;

namespace tenon::stablehlo {

bool isTensor(Type type) {
  auto tensor = dyn_cast<RankedTensorType>(type);
  if (!tensor)
    return false;
  // With this bound, no sum of sizes or count of bytes overflows.
  uint64_t count = 1;
  for (int64_t size : tensor.getShape())
    count = llvm::SaturatingMultiply<uint64_t>(count, std::max<int64_t>(size, 1));
  Type element = tensor.getElementType();
  return count < (uint64_t{1} << 56) && toElementType(expressedType(element)) &&
         toElementType(storageType(element));
}

bool isIndexTensor(Type type) {
  Type element = getElementTypeOrSelf(type);
  return isTensor(type) && element.isInteger() && !element.isInteger(1);
}

bool isValue(Type type) {
  if (auto tuple = dyn_cast<TupleType>(type))
    return llvm::all_of(tuple.getTypes(), isValue);
  return isa<TokenType>(type) || isTensor(type);
}

bool isQuantized(Type element) { return isa<quant::QuantizedType>(element); }

Type expressedType(Type element) {
  auto quantized = dyn_cast<quant::QuantizedType>(element);
  return quantized && quantized.getExpressedType() ? quantized.getExpressedType() : element;
}

Type storageType(Type element) {
  auto quantized = dyn_cast<quant::QuantizedType>(element);
  if (!quantized)
    return element;
  return IntegerType::get(element.getContext(), quantized.getStorageTypeIntegralWidth(),
                          quantized.isSigned() ? IntegerType::Signless : IntegerType::Unsigned);
}

bool compatible(Type a, Type b) {
  if (isa<TupleType>(a) && isa<TupleType>(b))
    return llvm::equal(cast<TupleType>(a).getTypes(), cast<TupleType>(b).getTypes(), compatible);
  if (isa<RankedTensorType>(a) && isa<RankedTensorType>(b))
    return succeeded(verifyCompatibleShape(a, b)) &&
           compatible(getElementTypeOrSelf(a), getElementTypeOrSelf(b));
  return isQuantized(a) == isQuantized(b) && expressedType(a) == expressedType(b);
}

bool isPromotable(Type from, Type to) {
  const ElementInfo &narrow = info(storageType(from)), &wide = info(storageType(to));
  return narrow.isBool() == wide.isBool() && narrow.isFloat() == wide.isFloat() &&
         narrow.isComplex() == wide.isComplex() && isQuantized(from) == isQuantized(to) &&
         narrow.bits <= wide.bits;
}

SmallVector<Type> leafTypes(TypeRange types) {
  SmallVector<Type> leaves;
  for (Type type : types) {
    if (auto tuple = dyn_cast<TupleType>(type))
      leaves.append(leafTypes(tuple.getTypes()));
    else if (!isa<TokenType>(type))
      leaves.push_back(type);
  }
  return leaves;
}

} // namespace tenon::stablehlo
