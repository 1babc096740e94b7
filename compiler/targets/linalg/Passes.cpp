#include "compiler/targets/linalg/Passes.h"

#include "compiler/codegen/Scalar.h"
#include "compiler/support/Pass.h"
#include "compiler/targets/linalg/FromTTIR.h"
#include "compiler/targets/linalg/MathOps.h"
#include "compiler/ttir/ir/Ops.h"
#include "compiler/ttir/transforms/Passes.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Linalg/IR/Linalg.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "mlir/Transforms/Passes.h"

using namespace mlir;

namespace tenon::linalg {
namespace {

bool hasForm(Operation *op) {
  auto elementwise = dyn_cast<ElementwiseOp>(op);
  if (!elementwise)
    return isLowerable(op) || isa<func::ReturnOp, ttir::YieldOp>(op);
  StringRef libm = codegen::libmFunctionOf(elementwise.getKind());
  return codegen::hasScalarBody(elementwise) && (libm.empty() || hasMathOp(libm, op->getContext()));
}

WalkResult verifyHasForm(Operation *op) {
  auto isComplex = [](Type type) { return isa<ComplexType>(getElementTypeOrSelf(type)); };
  if (llvm::any_of(op->getResultTypes(), isComplex) ||
      llvm::any_of(op->getOperandTypes(), isComplex))
    return op->emitOpError("on complex numbers has no form in Linalg");
  if (!hasForm(op))
    return op->emitOpError("has no form in Linalg");
  return WalkResult::advance();
}

LogicalResult lowerModule(ModuleOp module) {
  for (auto function : module.getOps<func::FuncOp>()) {
    if (function.isExternal())
      continue;
    if (function.getBody().walk(verifyHasForm).wasInterrupted())
      return failure();
    lowerFunction(function);
  }
  return success();
}

} // namespace

void addFromTTIRPasses(OpPassManager &passes) {
  passes.addPass(ttir::createDecomposePass());
  passes.addPass(ttir::createExpandRunningTotalsPass());
  passes.addPass(ttir::createDotToBatchMatmulPass());
  ttir::addSimplifyPasses(passes, /*exact=*/true);
  passes.addPass(modulePass<arith::ArithDialect, math::MathDialect, scf::SCFDialect,
                            tensor::TensorDialect, mlir::linalg::LinalgDialect>(
      "convert-ttir-to-linalg", "Convert TTIR's primitives to Linalg on tensors", lowerModule));
  passes.addPass(createCSEPass());
}

} // namespace tenon::linalg
