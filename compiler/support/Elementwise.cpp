#include "compiler/support/Elementwise.h"

#include "compiler/support/Types.h"

#include "mlir/IR/TypeUtilities.h"

#include "compiler/support/Elementwise.cpp.inc"

using namespace mlir;

namespace tenon {

Type resultElementType(EltwiseOpType kind, Type operand) {
  switch (info(kind).result) {
  case EltwiseResult::Same:
    return operand;
  case EltwiseResult::Bool:
    return IntegerType::get(operand.getContext(), 1);
  case EltwiseResult::Real:
    return isa<ComplexType>(operand) ? cast<ComplexType>(operand).getElementType() : operand;
  case EltwiseResult::Complex:
    return ComplexType::get(operand);
  case EltwiseResult::Any:
    break;
  }
  return {};
}

LogicalResult verifyElementTypes(ElementwiseOp op) {
  ValueRange operands = op->getOperands();
  if (op.getKind() == EltwiseOpType::Where) {
    if (!getElementTypeOrSelf(operands.front()).isInteger(1))
      return op.emitOpError("needs a condition of i1, not ") << operands.front().getType();
    operands = operands.drop_front();
  }
  Type type = getElementTypeOrSelf(operands.front());
  for (Value operand : operands)
    if (getElementTypeOrSelf(operand) != type)
      return op.emitOpError("needs operands of one element type, but has ")
             << type << " and " << getElementTypeOrSelf(operand);
  std::optional<ElementType> element = toElementType(type);
  if (!element || !info(op.getKind()).accepts(*element))
    return op.emitOpError("is not defined for elements of ") << type;

  Type given = getElementTypeOrSelf(op->getResult(0));
  Type expected = resultElementType(op.getKind(), type);
  if (expected && given != expected)
    return op.emitOpError("gives elements of ") << expected << ", not " << given;
  std::optional<ElementType> result = toElementType(given);
  if (!result)
    return op.emitOpError("cannot give elements of ") << given;
  if (op.getKind() == EltwiseOpType::BitcastConvert && info(*result).bits != info(*element).bits)
    return op.emitOpError("needs types of one width, but has ") << type << " and " << given;
  return success();
}

} // namespace tenon
