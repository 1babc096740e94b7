#include "compiler/targets/cpu/fuse/FusionKind.h"

#include "compiler/codegen/Scalar.h"
#include "compiler/codegen/View.h"
#include "compiler/support/Constants.h"
#include "compiler/ttir/ir/RunningTotalOp.h"
#include "compiler/ttir/transforms/Passes.h"

using namespace mlir;

namespace tenon::cpu {
namespace {

/// A kernel tests the operands of a concat one by one; the library just copies them.
constexpr unsigned maxConcatOperands = 8;

/// Whether `op` is TTIR with one result that has elements.
bool isPlain(Operation *op) {
  if (!isa_and_nonnull<ttir::TTIRDialect>(op->getDialect()) || op->getNumResults() != 1)
    return false;
  return sizeOf(op->getResult(0)) != 0;
}

/// A kernel would round such an op otherwise than the library, or has no instructions for it.
bool suitsOnlyReals(Operation *op) {
  auto elementwise = dyn_cast<ElementwiseOp>(op);
  return isa<ttir::DotGeneralOp, ttir::ReductionOp>(op) ||
         (elementwise && elementwise.getKind() == EltwiseOpType::Square);
}

bool takesComplex(Operation *op) {
  auto isComplex = [](Value tensor) { return isa<ComplexType>(elementOf(tensor)); };
  return llvm::any_of(op->getOperands(), isComplex) || isComplex(op->getResult(0));
}

} // namespace

FusionKind fusionKindOf(Operation *op) {
  using enum FusionKind;
  if (isa<ttir::ReduceOp, ttir::ScatterSlicesOp, ttir::SortOp, ttir::AttendOp>(op))
    return Standalone;
  if (!isPlain(op) || (suitsOnlyReals(op) && takesComplex(op)))
    return Opaque;
  if (isa<ttir::RunningTotalOp>(op))
    return Standalone;
  if (auto constant = dyn_cast<ttir::ConstantOp>(op))
    return isSplat(constant.getValue()) ? View : Opaque;
  if (auto dot = dyn_cast<ttir::DotGeneralOp>(op))
    return ttir::isBatchMatmul(dot) ? Anchor : Opaque;
  if (isa<ttir::ReductionOp, ttir::QuantizedMatmulOp>(op) || isWinograd(op))
    return Anchor;
  if (isa<ttir::ConcatOp>(op))
    return op->getNumOperands() <= maxConcatOperands ? Pointwise : Opaque;
  if (auto elementwise = dyn_cast<ElementwiseOp>(op))
    return codegen::hasScalarBody(elementwise) ? Pointwise : Opaque;
  if (isa<ttir::PadOp, ttir::GatherSlicesOp>(op))
    return Pointwise;
  if (isa<ttir::ArangeOp, ttir::SizeOp, ttir::UnpackWeightsOp>(op))
    return View;
  bool isStrided = op->getNumOperands() == 1 && codegen::viewOf(op->getOpOperand(0));
  return isStrided ? View : Opaque;
}

bool decidesLoops(Operation *op) {
  FusionKind kind = fusionKindOf(op);
  return kind == FusionKind::Anchor || kind == FusionKind::Standalone;
}

Value skipViews(Value tensor) {
  Operation *op = tensor.getDefiningOp();
  bool isView = op && op->getNumOperands() == 1 && fusionKindOf(op) == FusionKind::View;
  return isView ? skipViews(op->getOperand(0)) : tensor;
}

Value skipReshapes(Value tensor) {
  while (auto reshape = tensor.getDefiningOp<ttir::ReshapeOp>())
    tensor = reshape.getInput();
  return tensor;
}

OperandRange inPlaceOperands(Operation *op) {
  size_t count = isa<ttir::ScatterSlicesOp>(op) ? op->getNumResults() : 0;
  return op->getOperands().take_front(count);
}

} // namespace tenon::cpu
