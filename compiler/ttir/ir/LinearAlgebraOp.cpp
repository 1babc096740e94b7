#include "compiler/ttir/ir/LinearAlgebraOp.h"

#include "format/LinearAlgebra.h"

#define GET_OP_CLASSES
#include "compiler/ttir/ir/LinearAlgebraOp.cpp.inc"

using namespace mlir;

namespace tenon::ttir {

LogicalResult verifyLinearAlgebra(Operation *op, StringRef name) {
  std::optional<LinearAlgebraOpType> kind = findLinearAlgebraOp(name);
  if (!kind)
    return op->emitOpError("has the unknown kind `") << name << "`";
  const auto &[inputs, results] = signatureOf(*kind);
  LinearAlgebraLetters letters;
  auto matches = [&](std::string_view operand, Value tensor) {
    // Only the batch, which comes first, may be symbolic.
    Shape shape = shapeOf(tensor);
    if (shape.empty() || shape[0] != shapeOf(op->getOperand(0))[0] ||
        !shape.drop_front().isStatic())
      return false;
    shape[0] = 1;
    return letters.match(operand, *toElementType(elementOf(tensor)),
                         ArrayRef(shape.staticValues()).vec());
  };
  if (llvm::equal(inputs, op->getOperands(), matches) &&
      llvm::equal(results, op->getResults(), matches))
    return success();
  return op->emitOpError("has types that do not fit ") << name;
}

LogicalResult LinearAlgebraOp::verify() { return verifyLinearAlgebra(*this, getKind()); }

} // namespace tenon::ttir
