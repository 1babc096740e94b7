#include "compiler/codegen/Convert.h"
#include "compiler/codegen/View.h"
#include "compiler/support/Constants.h"
#include "compiler/targets/cpu/Attributes.h"
#include "compiler/targets/cpu/Stages.h"
#include "compiler/targets/cpu/emit/RegisterTile.h"
#include "compiler/targets/cpu/fuse/FusionKind.h"
#include "compiler/targets/cpu/prepare/NarrowWeights.h"
#include "compiler/targets/cpu/prepare/Operands.h"
#include "compiler/ttir/build/Builder.h"
#include "compiler/ttir/ir/Shapes.h"

using namespace mlir;

namespace tenon::cpu {
namespace {

/// Whether the elements of a row lie apart, as in the keys of attention.
bool isTransposed(Value tensor) {
  while (auto reshape = tensor.getDefiningOp<ttir::ReshapeOp>())
    tensor = reshape.getInput();
  auto permute = tensor.getDefiningOp<ttir::PermuteOp>();
  if (!permute)
    return false;
  codegen::View view = *codegen::viewOf(permute->getOpOperand(0));
  return !view.dims.empty() && view.dims.back().stride != 1;
}

/// Stores weights as [B, panel, K / group, width, group], and gives the dot a view of that with the
/// old shape.
void pack(ttir::Builder &b, ttir::DotGeneralOp op, int64_t width, int64_t group) {
  ArrayRef<int64_t> shape = shapeOf(op.getRhs());
  int64_t batches = shape[0], k = shape[1], n = shape[2];
  width = std::min(width, n);
  int64_t panels = llvm::divideCeil(n, width);
  Value padded = b.pad(op.getRhs(), {0, 0, 0}, {0, 0, panels * width - n});
  Value packed =
      b.permute(b.reshape(padded, {batches, k / group, group, panels, width}), {0, 3, 1, 4, 2});
  Value unpacked = b.permute(packed, {0, 2, 4, 1, 3});
  unpacked.getDefiningOp()->setAttr(ttir::keepAttr, b.builder.getUnitAttr());
  op.getRhsMutable().assign(
      b.slice(b.reshape(unpacked, shapeOf(padded)), {0, 0, 0}, shape, {1, 1, 1}));
  op->setAttr(packedAttr, b.builder.getUnitAttr());
}

/// The bf16 dot-product instruction flushes subnormals. A kernel can tell from its sums whether
/// that mattered, but only if no weight is subnormal or huge.
bool suitsFlushingProducts(Value rhs) {
  auto constant = skipViews(rhs).getDefiningOp<ttir::ConstantOp>();
  if (!constant)
    return false;
  FloatElements weights(constant.getValue());
  return llvm::all_of(llvm::seq(sizeOf(constant)), [&](int64_t index) {
    double magnitude = std::abs(weights[index]);
    return magnitude == 0 || (magnitude >= 0x1p-126 && magnitude <= 0x1p20);
  });
}

/// How many steps along K the CPU's dot-product instructions take at once for `op`.
int64_t groupFor(ttir::DotGeneralOp op, const Target &target) {
  Type lhs = elementOf(op.getLhs()), rhs = elementOf(op.getRhs()),
       sum = codegen::accumulatorType(elementOf(op));
  if (target.hasNarrowProducts() && sum.isInteger(32) && lhs.isInteger(8) &&
      rhs.isSignlessInteger(8))
    return 4;
  bool keepsFactors = elementOf(op).isBF16() || elementOf(op).isF32();
  bool takesPairs = target.has("avx512bf16") && !target.isExact && keepsFactors && lhs.isBF16() &&
                    rhs.isBF16() && suitsFlushingProducts(op.getRhs());
  return takesPairs ? 2 : 1;
}

/// Makes the left side whole groups of adjacent elements, and its bytes unsigned.
void arrangeGroups(ttir::Builder &b, ttir::DotGeneralOp op, int64_t group) {
  Value lhs = op.getLhs(), rhs = op.getRhs();
  int64_t batches = shapeOf(op)[0], m = shapeOf(op)[1], n = shapeOf(op)[2], k = shapeOf(rhs)[1];
  // A convolution's channels are adjacent, and its taps are not.
  auto patches = lhs.getDefiningOp<ttir::ReshapeOp>();
  int64_t channels = patches && rankOf(patches.getInput()) ? shapeOf(patches.getInput()).back() : k;
  int64_t run = channels >= group && k % channels == 0 ? channels : k, extra = -run & (group - 1);

  if (info(elementOf(lhs)).isSigned()) {
    lhs = underViews(b, lhs, [&](ttir::Tensor x) { return x.to(b.unsignedType(8)) ^ 128; });
    ttir::Tensor totals = b.reduce(EltwiseOpType::Add, b.cast(rhs, elementOf(op)), {1});
    adjustResult(b, op, EltwiseOpType::Subtract, totals * 128);
  }
  int64_t runs = k / run, depth = runs * (run + extra);
  lhs = b.pad(b.reshape(lhs, {batches, m, runs, run}), {0, 0, 0, 0}, {0, 0, 0, extra});
  rhs = b.pad(b.reshape(rhs, {batches, runs, run, n}), {0, 0, 0, 0}, {0, 0, extra, 0});
  op->setOperands({b.reshape(lhs, {batches, m, depth}), b.reshape(rhs, {batches, depth, n})});
  op->setAttr(groupedAttr, b.builder.getUnitAttr());
}

/// Makes each result a sum of products, which puts the lanes along K.
void reduceAlongRows(ttir::Builder &b, ttir::DotGeneralOp op) {
  Type element = elementOf(op);
  auto factor = [&](Value operand, int64_t newDim) {
    Shape shape(shapeOf(operand));
    shape.insert(shape.begin() + newDim, 1);
    return b.cast(b.cast(b.reshape(operand, shape), element), codegen::accumulatorType(element));
  };
  Value products =
      b.elementwise(EltwiseOpType::Multiply,
                    {factor(op.getLhs(), 2), factor(b.permute(op.getRhs(), {0, 2, 1}), 1)});
  op.replaceAllUsesWith(b.cast(b.reduce(EltwiseOpType::Add, products, {3}), element));
  op.erase();
}

/// Whether `op` multiplies widened unsigned bytes by small constants, as a depthwise layer does.
bool multipliesWords(ElementwiseOp op) {
  if (op.getKind() != EltwiseOpType::Multiply || !elementOf(op->getResult(0)).isSignlessInteger(32))
    return false;
  auto widened = op->getOperand(0).getDefiningOp<ElementwiseOp>();
  auto weights = skipViews(op->getOperand(1)).getDefiningOp<ttir::ConstantOp>();
  return widened && widened.getKind() == EltwiseOpType::Typecast &&
         elementOf(widened->getOperand(0)).isUnsignedInteger(8) && weights &&
         llvm::all_of(llvm::seq(sizeOf(weights)), [&](int64_t index) {
           return elementBits(weights.getValue(), index).isSignedIntN(16);
         });
}

/// Pads whole rows of an image with few channels, so that the copy has full vectors.
void mergeChannels(ttir::PadOp op, const Target &target) {
  Shape shape(shapeOf(op.getInput())), padding = op.getPadding();
  size_t rank = shape.size();
  if (rank < 2 || shapeOf(op).back() != shape.back() || shape.back() >= target.lanes(32) / 2 ||
      fusionKindOf(op) != FusionKind::Pointwise)
    return;
  int64_t channels = shape.pop_back_val();
  padding.pop_back_n(2);
  for (int64_t *size : {&shape.back(), &padding.end()[-2], &padding.back()})
    *size *= channels;
  OpBuilder builder(op);
  ttir::Builder b(builder, op.getLoc());
  Value rows = ttir::PadOp::create(
      builder, op.getLoc(), typeOf(op).clone(ttir::padShape(shape, padding)),
      b.reshape(op.getInput(), shape), builder.getDenseI64ArrayAttr(padding), op.getValue());
  op.replaceAllUsesWith(b.reshape(rows, shapeOf(op)));
  op.erase();
}

} // namespace

LogicalResult layOutOperands(ModuleOp module, const Target &target) {
  module.walk([&](ElementwiseOp op) {
    if (target.hasNarrowProducts() && multipliesWords(op))
      op->setAttr(wordsAttr, UnitAttr::get(op.getContext()));
  });
  if (!target.weightType.empty())
    module.walk(moveWeightsRight);
  bool hasNarrowWeights = false;
  module.walk([&](ttir::DotGeneralOp op) {
    if (fusionKindOf(op) != FusionKind::Anchor)
      return;
    OpBuilder builder(op);
    ttir::Builder b(builder, op.getLoc());
    bool canPack = isWeight(op.getRhs());
    int64_t m = shapeOf(op)[1], n = shapeOf(op)[2];
    if (auto pad = skipViews(op.getLhs()).getDefiningOp<ttir::PadOp>())
      mergeChannels(pad, target);
    if (n == 1 || (m == 1 && !canPack && isTransposed(op.getRhs())))
      return reduceAlongRows(b, op);
    if (canPack && !target.weightType.empty())
      hasNarrowWeights |= narrowWeights(b, op, target.weightType);
    int64_t group = canPack ? groupFor(op, target) : 1;
    // Each element of the left side is used many times, and should be converted once.
    if (Type element = elementOf(op), sum = codegen::accumulatorType(element);
        group == 1 && elementOf(op.getLhs()) != sum)
      op.getLhsMutable().assign(
          underViews(b, op.getLhs(), [&](ttir::Tensor x) { return x.to(element).to(sum); }));
    if (group > 1)
      arrangeGroups(b, op, group);
    if (canPack)
      pack(b, op, panelWidthOf(op, target), group);
  });
  if (!target.weightType.empty())
    warnOfWideWeights(module, target.weightType, hasNarrowWeights);
  return success();
}

} // namespace tenon::cpu
