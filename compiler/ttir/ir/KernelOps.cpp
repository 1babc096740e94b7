#include "compiler/ttir/ir/KernelOps.h"

#include "compiler/ttir/ir/Verify.h"

#define GET_OP_CLASSES
#include "compiler/ttir/ir/KernelOps.cpp.inc"

using namespace mlir;

namespace tenon::ttir {
namespace {

bool holdsFloats(Value tensor, int64_t rank) {
  return rankOf(tensor) == rank && isa<Float32Type, BFloat16Type, Float16Type>(elementOf(tensor));
}

/// The weights must stand for matrices of `shape`, which is [B, K, N].
LogicalResult verifyGroupedWeights(Operation *op, Value words, Value scales, int64_t bits,
                                   const Shape &shape) {
  if (bits != 4 && bits != 8)
    return op->emitOpError("needs codes of 4 or 8 bits, not ") << bits;
  if (!shape.isStatic() || !holdsFloats(scales, 4) || !shapeOf(scales).isStatic() ||
      sizeOf(scales) == 0)
    return op->emitOpError("needs static matrices, and scales in panels");

  Size count = shapeOf(scales)[2], width = shapeOf(scales)[3];
  Size groups = ceilDiv(shape[1], groupSize), panels = ceilDiv(shape[2], width);
  if (groups == 0 || !divides(count, groups))
    return op->emitOpError("needs as many groups for each scale");
  Size wordsInColumn = groups * groupSize / codesPerWord(bits);
  Type i32 = IntegerType::get(op->getContext(), 32);
  if (failed(hasType(op, "words", words, {shape[0], panels, wordsInColumn, width}, i32)))
    return failure();
  return hasType(op, "scales", scales, {shape[0], panels, count, width}, elementOf(scales));
}

} // namespace

LogicalResult UnpackWeightsOp::verify() {
  if (!holdsFloats(getResult(), 3))
    return emitOpError("needs a result of floats, [B, K, N]");
  if (failed(verifyGroupedWeights(*this, getWords(), getScales(), getBits(), shapeOf(getResult()))))
    return failure();
  if (!getZeros())
    return success();
  Type i16 = IntegerType::get(getContext(), 16);
  return hasType(*this, "zeros", getZeros(), shapeOf(getScales()), i16);
}

LogicalResult QuantizedMatmulOp::verify() {
  if (!holdsFloats(getResult(), 3) || !holdsFloats(getRowScales(), 3))
    return emitOpError("needs a result and row scales of rank 3");
  Size batches = shapeOf(getResult())[0], m = shapeOf(getResult())[1], n = shapeOf(getResult())[2];
  Size groups = shapeOf(getRowScales())[2];
  mlir::Builder types(getContext());
  Type f32 = types.getF32Type();
  Type code = elementOf(getCodes()).isInteger(16) ? types.getI16Type() : types.getI8Type();
  auto has = [&](StringRef what, Value value, const Shape &shape, Type element) {
    return succeeded(hasType(*this, what, value, shape, element));
  };
  if (!has("a result", getResult(), {batches, m, n}, f32) ||
      !has("codes", getCodes(), {batches, m, groups, groupSize}, code) ||
      !has("row scales", getRowScales(), {batches, m, groups}, f32) ||
      !has("offsets", getOffsets(), {batches, m, groups}, types.getI32Type()))
    return failure();
  return verifyGroupedWeights(*this, getWords(), getScales(), getBits(),
                              {batches, groups * groupSize, n});
}

LogicalResult AttendOp::verify() {
  if (!holdsFloats(getQuery(), 3) || !holdsFloats(getKey(), 3) || !holdsFloats(getValue(), 3))
    return emitOpError("needs queries, keys and values of rank 3");
  Size batches = shapeOf(getQuery())[0], m = shapeOf(getQuery())[1], keys = shapeOf(getKey())[1];
  Size depth = shapeOf(getQuery())[2], width = shapeOf(getValue())[2];
  auto suits = [](Size size) {
    return size.isStatic() && size != 0 && surely(size <= maxHeadSize);
  };
  if (!suits(depth) || !suits(width))
    return emitOpError("needs heads of a static size between 1 and ") << maxHeadSize;

  mlir::Builder types(getContext());
  Type f32 = types.getF32Type(), i32 = types.getI32Type();
  auto has = [&](StringRef what, Value value, const Shape &shape, Type element) {
    return succeeded(hasType(*this, what, value, shape, element));
  };
  if (!has("keys", getKey(), {batches, keys, depth}, elementOf(getKey())) ||
      !has("values", getValue(), {batches, keys, width}, elementOf(getValue())) ||
      !has("`begin`", getBegin(), {batches, m}, i32) ||
      !has("`end`", getEnd(), {batches, m}, i32) ||
      !has("a result", getResult(), {batches, m, width}, f32))
    return failure();

  Type score = tensorType({}, f32);
  SmallVector<Type> arguments = {score};
  for (Value extra : getExtras()) {
    if (!has("extras", extra, {batches, m, keys}, elementOf(extra)))
      return failure();
    arguments.push_back(tensorType({}, elementOf(extra)));
  }
  return isScalarBody(getBody(), arguments, score);
}

} // namespace tenon::ttir
