#include "compiler/support/Types.h"

#include "mlir/AsmParser/AsmParser.h"

using namespace mlir;

namespace tenon {
namespace {

bool describes(const ElementInfo &row, Type type) {
  if (auto integer = dyn_cast<IntegerType>(type)) {
    TypeClass sign = integer.isUnsigned() ? TypeClass::Unsigned : TypeClass::Signed;
    return row.bits == static_cast<int>(integer.getWidth()) &&
           (row.isBool() ? integer.isSignless() : row.typeClass == sign);
  }
  if (auto complex = dyn_cast<ComplexType>(type)) {
    Type part = complex.getElementType();
    return row.isComplex() && (row.bits == 64 ? part.isF32() : part.isF64());
  }
  StringRef name = type.getAbstractType().getName();
  return row.isFloat() && name.consume_front("builtin.") && name == StringRef(row.name);
}

} // namespace

std::optional<ElementType> toElementType(Type type) {
  // Verifiers ask this of every operand, and the search takes a fifth of a large model's compile.
  if (type.isF32())
    return ElementType::F32;
  for (auto [index, row] : llvm::enumerate(elementTypes))
    if (describes(row, type))
      return static_cast<ElementType>(index);
  return std::nullopt;
}

Type toMlirType(ElementType type, MLIRContext *context) {
  return parseType(info(type).name, context);
}

const ElementInfo &info(Type element) {
  if (std::optional<ElementType> type = toElementType(element))
    return info(*type);
  llvm_unreachable("the verifiers admit only element types that Tenon can store");
}

Size sizeOf(Value tensor) {
  RankedTensorType type = typeOf(tensor);
  return type.hasStaticShape() ? type.getNumElements() : shapeOf(type).product();
}

ArrayRef<int64_t> staticShapeOf(Value tensor) {
  RankedTensorType type = typeOf(tensor);
  if (isa_and_present<SizeListAttr>(type.getEncoding()))
    throw NeedsStaticSize("needs a fixed shape in place of " + shapeOf(type).str());
  return type.getShape();
}

} // namespace tenon
