#include "compiler/targets/cpu/prepare/NarrowWeights.h"

#include "compiler/targets/cpu/fuse/FusionKind.h"
#include "compiler/targets/cpu/prepare/Operands.h"

using namespace mlir;

namespace tenon::cpu {
namespace {

/// Makes a product of 16-bit floats give its sums in f32, which its users then get rounded.
void widenResult(ttir::Builder &b, ttir::DotGeneralOp op) {
  Type element = elementOf(op), f32 = b.builder.getF32Type();
  if (element == f32)
    return;
  auto rounded = [&](ttir::Tensor x) { return x.to(element); };
  op->setOperands({underViews(b, op.getLhs(), rounded), b.cast(op.getRhs(), element)});
  op.getResult().setType(typeOf(op).clone(f32));
  OpBuilder::InsertionGuard guard(b.builder);
  b.builder.setInsertionPointAfter(op);
  Value result = b.cast(op, element);
  op.getResult().replaceAllUsesExcept(result, result.getDefiningOp());
}

/// Whether `operand` is one layer of stacked weights, as a scan over layers takes it.
bool isSliceOfWeights(Value operand) {
  auto slice = skipViews(operand).getDefiningOp<ttir::GatherSlicesOp>();
  return slice && isWeight(slice.getInput()) && slice.getSizes().product() == sizeOf(slice);
}

} // namespace

bool narrowWeights(ttir::Builder &b, ttir::DotGeneralOp op, StringRef type) {
  auto isCommonFloat = llvm::IsaPred<Float32Type, BFloat16Type, Float16Type>;
  if (!isCommonFloat(elementOf(op)) || !isCommonFloat(elementOf(op.getRhs())))
    return false;
  if (type == "bf16") {
    // f16 weights would lose digits, and save nothing.
    if (elementOf(op.getRhs()).isF32())
      op.getRhsMutable().assign(b.cast(op.getRhs(), b.builder.getBF16Type()));
    return elementOf(op.getRhs()).isBF16();
  }
  // Before their scale, the sums could overflow f16.
  widenResult(b, op);
  ttir::Tensor weights = b.cast(op.getRhs(), elementOf(op));
  ttir::Tensor largest = b.reduce(EltwiseOpType::Maximum, abs(weights), {1});
  ttir::Tensor scale = largest.reshape({shapeOf(op)[0], 1, shapeOf(op)[2]}) / 127;
  op.getRhsMutable().assign(roundEven(weights / scale).to(b.builder.getI8Type()));
  adjustResult(b, op, EltwiseOpType::Multiply, scale);
  return true;
}

void moveWeightsRight(ttir::DotGeneralOp op) {
  if (fusionKindOf(op) != FusionKind::Anchor || !isWeight(op.getLhs()) || isWeight(op.getRhs()))
    return;
  OpBuilder builder(op);
  ttir::Builder b(builder, op.getLoc());
  auto transposed = [&](Value matrices) { return b.permute(matrices, {0, 2, 1}); };
  Value product = b.batchMatmul(transposed(op.getRhs()), transposed(op.getLhs()), elementOf(op));
  op.replaceAllUsesWith(transposed(product));
  op.erase();
}

void warnOfWideWeights(ModuleOp module, StringRef type, bool isAnyNarrow) {
  constexpr StringLiteral warning = "weight_type (--weight-type) has no effect";
  WalkResult sliced = module.walk([&](ttir::DotGeneralOp op) {
    if (llvm::none_of(op->getOperands(), isSliceOfWeights))
      return WalkResult::advance();
    emitWarning(op.getLoc(), warning) << " on stacked weights that are sliced as the program runs; "
                                         "unroll the loop over layers";
    return WalkResult::interrupt();
  });
  if (!sliced.wasInterrupted() && !isAnyNarrow)
    emitWarning(UnknownLoc::get(module.getContext()), warning)
        << ": no matrix product or convolution has a constant matrix of "
        << (type == "bf16" ? "f32 or bf16" : "f32, bf16 or f16");
}

} // namespace tenon::cpu
