#include "compiler/targets/cpu/prepare/NarrowWeights.h"

#include "compiler/targets/cpu/Transforms.h"
#include "compiler/targets/cpu/fuse/FusionKind.h"
#include "compiler/targets/cpu/prepare/Operands.h"

using namespace mlir;

namespace tenon::cpu {
namespace {

using ttir::Tensor;

/// Whether `operand` is one layer of stacked weights, as a scan over layers takes it.
bool isSliceOfWeights(Value operand) {
  auto slice = skipViews(operand).getDefiningOp<ttir::GatherSlicesOp>();
  return slice && isWeight(slice.getInput()) && slice.getSizes().product() == sizeOf(slice) &&
         rankOf(slice.getInput()) > 2;
}

/// Whether a tensor is a view that repeats elements, as the windows of a convolution do.
bool repeatsElements(Value tensor) {
  return sizeOf(tensor).typical() > sizeOf(skipViews(tensor)).typical();
}

/// Neither the folder nor the library knows the ops on grouped weights.
template <class Op>
Op kept(Op op) {
  op->setAttr(ttir::keepAttr, UnitAttr::get(op.getContext()));
  return op;
}

} // namespace

NarrowWeights::NarrowWeights(ModuleOp module, const Target &target)
    : module(module), target(target) {
  module.walk([&](ttir::GatherSlicesOp op) {
    if (!looksUpRows(op) || !isWeight(op.getInput()) ||
        staticSizeOf(op.getInput()) <= words * features)
      return;
    words = staticShapeOf(op.getInput())[0];
    features = staticShapeOf(op.getInput())[1];
  });
}

/// At 4 bits, the matrix that scores a vocabulary would add half as much error as all layers do.
/// The smaller tables, such as those of positions, would save little.
int64_t NarrowWeights::bitsFor(const Matrices &weights, bool isTable) const {
  bool isOfVocabulary = weights.k == features && weights.n == words;
  bool keepsBytes = isTable ? !isOfVocabulary : isOfVocabulary;
  return target.weightType == "int4" && !keepsBytes ? 4 : 8;
}

std::optional<GroupedWeights> NarrowWeights::group(const Matrices &weights, bool isTable) {
  int64_t width = target.quantizedPanelWidth();
  if (std::optional<Dequantization> own = Dequantization::of(weights.source))
    return repack(weights, *own, width);
  if (!StringRef(target.weightType).starts_with("int") || !isWeight(weights.source) ||
      !weights.source.getDefiningOp<ttir::ConstantOp>() ||
      !isCommonFloat(elementOf(weights.source)))
    return std::nullopt;

  if (isTable && rankOf(weights.source) == 2 && holdsMask(weights.source))
    return std::nullopt;
  std::optional<GroupedWeights> grouped = quantize(weights, bitsFor(weights, isTable), width);
  if (!grouped && !std::exchange(hasFailed, true)) {
    auto name = weights.source.getLoc()->findInstanceOf<NameLoc>();
    emitError(name ? UnknownLoc::get(module.getContext()) : weights.source.getLoc(),
              "cannot store ")
        << (name ? "the weight " + name.getName().str() : "a weight") << " as " << target.weightType
        << ", since it holds an infinity or a NaN";
  }
  return grouped;
}

Value NarrowWeights::asIntegers(ttir::Builder &b, Value weights, bool isTable) {
  if (!isCommonFloat(elementOf(weights)) || !shapeOf(weights).isStatic() || sizeOf(weights) == 0)
    return {};
  Matrices matrices = Matrices::under(weights);
  auto [entry, isNew] = known.try_emplace({matrices.source.getAsOpaquePointer(), matrices.batches,
                                           matrices.k, matrices.isTransposed, isTable});
  if (isNew)
    entry->second = group(matrices, isTable);
  const std::optional<GroupedWeights> &grouped = entry->second;
  if (!grouped)
    return {};

  isAnyNarrow = true;
  // Weights that are rounded here are not rounded again, to the 16 bits that they may have had.
  bool isOwn = !matrices.source.getDefiningOp<ttir::ConstantOp>();
  Type element = isOwn ? elementOf(weights) : b.builder.getF32Type();
  Value codes = b.constant(grouped->words);
  Value scales = b.constant(grouped->scales);
  Value zeros = grouped->zeros ? b.constant(grouped->zeros) : Value();
  auto unpack = ttir::UnpackWeightsOp::create(b.builder, b.location, typeOf(weights).clone(element),
                                              codes, scales, grouped->bits, zeros);
  std::optional<Dequantization> own = Dequantization::of(matrices.source);
  if (own &&
      llvm::any_of(own->ops, [](Operation *op) { return op->hasAttr(ttir::roundsRowsAttr); }))
    unpack->setAttr(ttir::roundsRowsAttr, b.builder.getUnitAttr());
  return kept(unpack);
}

Value NarrowWeights::asBf16(ttir::Builder &b, Value weights) {
  if (target.weightType != "bf16")
    return weights;
  // f16 weights would lose digits, and save nothing.
  if (elementOf(weights).isF32())
    weights = b.cast(weights, b.builder.getBF16Type());
  isAnyNarrow |= elementOf(weights).isBF16();
  return weights;
}

bool NarrowWeights::multiplyAsIntegers(ttir::Builder &b, ttir::DotGeneralOp op) const {
  auto weights = op.getRhs().getDefiningOp<ttir::UnpackWeightsOp>();
  int factorBits = target.factorBits(weights.getBits());
  bool isAsked =
      StringRef(target.weightType).starts_with("int") || weights->hasAttr(ttir::roundsRowsAttr);
  if (!isAsked || target.isExact || factorBits == 0 || weights.getZeros() ||
      !isCommonFloat(elementOf(op)) || repeatsElements(op.getLhs()))
    return false;

  Type f32 = b.builder.getF32Type();
  Tensor rows = b.cast(op.getLhs(), elementOf(op)).to(f32);
  Size groups = ceilDiv(rows.size(2), ttir::groupSize);
  rows = b.pad(rows, {0, 0, 0}, {0, 0, groups * ttir::groupSize - rows.size(2)});
  rows = rows.unflatten(2, {groups, ttir::groupSize});

  // Magnitudes have the order of their bits, in which NaN is the largest and so is kept.
  constexpr double largestCode = 127;
  Type i32 = b.builder.getI32Type();
  Tensor scales = abs(rows).bitcast(i32).max(3).bitcast(f32) / largestCode;
  // A subnormal scale may have been rounded down by much.
  Tensor codes = roundEven(clip(rows / scales, -largestCode, largestCode));
  codes = codes.to(b.builder.getIntegerType(factorBits));
  Tensor offsets = codes.to(i32).sum(3) * -static_cast<double>(ttir::halfRange(weights.getBits()));

  Value rowScales = scales.squeeze(3);
  Value rowOffsets = offsets.squeeze(3);
  Value product = kept(ttir::QuantizedMatmulOp::create(
      b.builder, b.location, typeOf(op).clone(f32), codes, rowScales, rowOffsets,
      weights.getWords(), weights.getScales(), weights.getBits()));
  op.replaceAllUsesWith(b.cast(product, elementOf(op)));
  op.erase();
  return true;
}

LogicalResult NarrowWeights::finish() const {
  if (target.weightType.empty() || hasFailed)
    return failure(hasFailed);
  constexpr StringLiteral warning = "weight_type (--weight-type) has no effect";
  WalkResult sliced = module->walk([&](ttir::DotGeneralOp op) {
    if (llvm::none_of(op->getOperands(), isSliceOfWeights))
      return WalkResult::advance();
    emitWarning(op.getLoc(), warning) << " on stacked weights that are sliced as the program runs; "
                                         "unroll the loop over layers";
    return WalkResult::interrupt();
  });
  if (!sliced.wasInterrupted() && !isAnyNarrow)
    emitWarning(UnknownLoc::get(module->getContext()), warning)
        << ": no matrix product, convolution or embedding has a constant matrix of "
        << (target.weightType == "bf16" ? "f32 or bf16" : "f32, bf16 or f16");
  return success();
}

LogicalResult orientWeights(ModuleOp module, const Target &target) {
  if (target.weightType.empty())
    return success();
  module.walk([](ttir::DotGeneralOp op) {
    if (fusionKindOf(op) != FusionKind::Anchor || !isWeight(op.getLhs()) || isWeight(op.getRhs()))
      return;
    OpBuilder builder(op);
    ttir::Builder b(builder, op.getLoc());
    auto transposed = [&](Value matrices) { return b.permute(matrices, {0, 2, 1}); };
    Value product = b.batchMatmul(transposed(op.getRhs()), transposed(op.getLhs()), elementOf(op));
    op.replaceAllUsesWith(transposed(product));
    op.erase();
  });
  return success();
}

} // namespace tenon::cpu
