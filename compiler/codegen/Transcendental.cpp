#include "compiler/codegen/Transcendental.h"

#include "compiler/codegen/Convert.h"
#include "compiler/codegen/SinglePrecision.h"
#include "compiler/codegen/Widened.h"

using namespace mlir;

namespace tenon::codegen {

Expr transcendental(StringRef name, ArrayRef<Expr> operands) {
  Code &code = *operands.front().code;
  Type element = operands.front().element();
  SinglePrecisionFormula single = findSinglePrecisionFormula(name);
  if (single && element.isF32())
    return single(operands.front());

  Type f64 = code.getF64Type();
  Exprs wide = llvm::map_to_vector(operands, [&](Expr x) { return convert(x, element, f64); });
  // A formula's gain is that it serves all lanes at once.
  WidenedFormula widened = findWidenedFormula(name);
  bool usesFormula = widened && element.isF32() && isa<VectorType>(operands.front().type());
  Expr result = usesFormula ? widened(wide) : code.targetOps.callLibm(name, wide);
  return convert(result, f64, element);
}

int transcendentalCost(StringRef name, Type element) {
  // Vectors of f64 take two instructions for each of f32, and the library is called for each lane.
  constexpr int singlePrecisionCost = 32, widenedCost = 96, libmCost = 400;
  if (element.isF64())
    return libmCost;
  if (findSinglePrecisionFormula(name))
    return singlePrecisionCost;
  return findWidenedFormula(name) ? widenedCost : libmCost;
}

} // namespace tenon::codegen
