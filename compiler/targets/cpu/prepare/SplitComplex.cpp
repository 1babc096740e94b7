// The kernels of products and sums are for real numbers. Those of complex ones are made of them.
#include "compiler/targets/cpu/Transforms.h"
#include "compiler/ttir/build/Builder.h"

using namespace mlir;

namespace tenon::cpu {

using ttir::Tensor;

static Tensor splitProduct(ttir::Builder &b, ttir::DotGeneralOp op) {
  Type part = cast<ComplexType>(elementOf(op)).getElementType();
  auto product = [&](Tensor lhs, Tensor rhs) { return b.batchMatmul(lhs, rhs, part); };
  Tensor x = b.cast(op.getLhs(), elementOf(op)), y = b.cast(op.getRhs(), elementOf(op));
  Tensor realX = real(x), imagX = imag(x), realY = real(y), imagY = imag(y);
  Tensor realPart = product(realX, realY) - product(imagX, imagY);
  Tensor imagPart = product(realX, imagY) + product(imagX, realY);
  return makeComplex(realPart, imagPart);
}

static Tensor splitSum(ttir::Builder &b, ttir::SumOp op) {
  Dims dims = cast<ttir::ReductionOp>(op.getOperation()).getDims();
  auto sum = [&](Tensor terms) { return terms.sum(dims).reshape(shapeOf(op)); };
  Tensor z(b, op.getInput());
  return makeComplex(sum(real(z)), sum(imag(z)));
}

LogicalResult splitComplexSums(ModuleOp module) {
  module.walk([](Operation *op) {
    if (!isa<ttir::DotGeneralOp, ttir::SumOp>(op) || !isa<ComplexType>(elementOf(op->getResult(0))))
      return;
    OpBuilder builder(op);
    ttir::Builder b(builder, op->getLoc());
    auto dot = dyn_cast<ttir::DotGeneralOp>(op);
    op->getResult(0).replaceAllUsesWith(dot ? splitProduct(b, dot)
                                            : splitSum(b, cast<ttir::SumOp>(op)));
    op->erase();
  });
  return success();
}

} // namespace tenon::cpu
