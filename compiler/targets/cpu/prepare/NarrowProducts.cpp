#include "compiler/targets/cpu/prepare/NarrowProducts.h"

#include "compiler/support/Constants.h"
#include "compiler/targets/cpu/Attributes.h"
#include "compiler/targets/cpu/fuse/FusionKind.h"
#include "compiler/targets/cpu/prepare/Operands.h"

using namespace mlir;

namespace tenon::cpu {
namespace {

using ttir::Kind;
using ttir::Tensor;

/// The bf16 dot-product instruction flushes subnormals. A kernel can tell from its sums whether
/// that mattered, but only if no weight is subnormal or huge.
bool suitsFlushingProducts(Value rhs) {
  constexpr double leastNormal = 0x1p-126, mostWeight = 0x1p20;
  auto constant = skipViews(rhs).getDefiningOp<ttir::ConstantOp>();
  if (!constant)
    return false;
  FloatElements weights(constant.getValue());
  return llvm::all_of(llvm::seq(staticSizeOf(constant)), [&](int64_t index) {
    double magnitude = std::abs(weights[index]);
    return magnitude == 0 || (magnitude >= leastNormal && magnitude <= mostWeight);
  });
}

/// How many elements along K are adjacent on the left. A convolution's channels are, and its taps
/// are not.
int64_t adjacentAlongK(Value lhs, int64_t group) {
  int64_t k = shapeOf(lhs).back().staticValue();
  auto patches = lhs.getDefiningOp<ttir::ReshapeOp>();
  if (!patches || rankOf(patches.getInput()) == 0)
    return k;
  Size channels = shapeOf(patches.getInput()).back();
  return divides(channels, k) && surely(channels >= group) ? channels.staticValue() : k;
}

/// The instruction takes unsigned bytes on the left, so `x w` becomes `(x + 128) w - 128 sum(w)`.
/// Gives the new left side.
Value makeLhsUnsigned(ttir::Builder &b, ttir::DotGeneralOp op) {
  Value lhs = underViews(b, op.getLhs(), [&](Tensor x) { return x.to(b.unsignedType(8)) ^ 128; });
  Tensor columnSums = b.reduce(Kind::Add, b.cast(op.getRhs(), elementOf(op)), {1});
  adjustResult(b, op, Kind::Subtract, columnSums * 128);
  return lhs;
}

} // namespace

int64_t chooseGroupSize(ttir::DotGeneralOp op, const Target &target) {
  Type lhs = elementOf(op.getLhs());
  Type rhs = elementOf(op.getRhs());
  Type result = elementOf(op);
  bool hasBytes = result.isInteger(32) && lhs.isInteger(8) && rhs.isSignlessInteger(8);
  if (hasBytes && target.hasNarrowProducts())
    return 4;
  // Its instruction for bytes saturates, so they are multiplied as i16.
  if (hasBytes && target.has("avx2"))
    return 2;
  // The factors are cast to the result's type first, which must not round them.
  bool hasBf16 = lhs.isBF16() && rhs.isBF16() && (result.isBF16() || result.isF32());
  if (hasBf16 && target.has("avx512bf16") && !target.isExact && suitsFlushingProducts(op.getRhs()))
    return 2;
  return 1;
}

void arrangeGroups(ttir::Builder &b, ttir::DotGeneralOp op, int64_t group) {
  Value lhs = op.getLhs();
  Value rhs = op.getRhs();
  Size batches = shapeOf(op)[0], m = shapeOf(op)[1], n = shapeOf(op)[2];
  int64_t k = staticShapeOf(rhs)[1];
  // Each run of adjacent elements is padded by itself: 9 taps of 5 channels become 9 of 8.
  int64_t run = adjacentAlongK(lhs, group);
  int64_t runs = k / run;
  int64_t extra = llvm::alignTo(run, group) - run;
  int64_t paddedK = runs * (run + extra);

  if (elementOf(lhs).isInteger(8) && group == 2)
    lhs = underViews(b, lhs, [&](Tensor x) { return x.to(b.builder.getI16Type()); });
  else if (info(elementOf(lhs)).isSigned())
    lhs = makeLhsUnsigned(b, op);
  lhs = b.pad(b.reshape(lhs, {batches, m, runs, run}), {0, 0, 0, 0}, {0, 0, 0, extra});
  rhs = b.pad(b.reshape(rhs, {batches, runs, run, n}), {0, 0, 0, 0}, {0, 0, extra, 0});
  op->setOperands({b.reshape(lhs, {batches, m, paddedK}), b.reshape(rhs, {batches, paddedK, n})});
  op->setAttr(groupedAttr, b.builder.getUnitAttr());
}

bool multipliesWords(ElementwiseOp op) {
  if (op.getKind() != Kind::Multiply || !elementOf(op->getResult(0)).isSignlessInteger(32))
    return false;
  auto widened = op->getOperand(0).getDefiningOp<ElementwiseOp>();
  bool isFromBytes = widened && widened.getKind() == Kind::Typecast &&
                     elementOf(widened->getOperand(0)).isUnsignedInteger(8);
  auto weights = skipViews(op->getOperand(1)).getDefiningOp<ttir::ConstantOp>();
  if (!isFromBytes || !weights)
    return false;
  return llvm::all_of(llvm::seq(staticSizeOf(weights)), [&](int64_t index) {
    return elementBits(weights.getValue(), index).isSignedIntN(16);
  });
}

} // namespace tenon::cpu
