#include "compiler/codegen/Transcendental.h"

#include "compiler/codegen/Convert.h"
#include "compiler/codegen/DoublePrecision.h"
#include "compiler/codegen/SinglePrecision.h"
#include "compiler/codegen/Widened.h"

using namespace mlir;

namespace tenon::codegen {

/// `operands` are f64, and hold values of `element`.
static Expr inF64(StringRef name, ArrayRef<Expr> operands, Type element) {
  // A formula's gain is that it serves all lanes at once.
  bool hasLanes = isa<VectorType>(operands.front().type());
  WidenedFormula widened = findWidenedFormula(name);
  if (hasLanes && widened && element.isF32())
    return widened(operands);
  if (hasLanes && hasDoublePrecisionFormula(name))
    return inDoublePrecision(name, operands);
  return operands.front().code->targetOps.callLibm(name, operands);
}

Expr transcendental(StringRef name, ArrayRef<Expr> operands) {
  Type element = operands.front().element();
  SinglePrecisionFormula single = findSinglePrecisionFormula(name);
  if (single && element.isF32())
    return single(operands.front());

  Type f64 = operands.front().code->getF64Type();
  Exprs wide = llvm::map_to_vector(operands, [&](Expr x) { return convert(x, element, f64); });
  return convert(inF64(name, wide, element), f64, element);
}

int transcendentalCost(StringRef name, Type element) {
  // Vectors of f64 take two instructions for each of f32, and the library is called for each lane.
  constexpr int singlePrecisionCost = 32, doublePrecisionCost = 96, libmCost = 400;
  if (!element.isF64() && findSinglePrecisionFormula(name))
    return singlePrecisionCost;
  bool isWidened = !element.isF64() && findWidenedFormula(name);
  return isWidened || hasDoublePrecisionFormula(name) ? doublePrecisionCost : libmCost;
}

} // namespace tenon::codegen
