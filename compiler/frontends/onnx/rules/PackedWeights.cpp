// ONNX Runtime's weights of a few bits, which are packed into bytes and have a scale for each
// block. The rules write `(codes - zeros) * scales`, which the cpu target knows and keeps narrow.
#include "compiler/frontends/onnx/rules/Common.h"

using namespace mlir;
using namespace tenon::ttir;

namespace tenon::onnx {
namespace {

int64_t bitsOf(const Node &node) {
  int64_t bits = node.integer("bits", 4);
  need(bits == 2 || bits == 4 || bits == 8, "2, 4 or 8 `bits`, not ", bits);
  return bits;
}

/// Gives each code a byte of its own, along the last dimension. The first is in the lowest bits.
Tensor unpack(Tensor bytes, int64_t bits) {
  need(bytes.element().isUnsignedInteger(8), "packed codes as unsigned bytes");
  if (bits == 8)
    return bytes;
  Tensors codes;
  for (int64_t shift = 0; shift < 8; shift += bits)
    codes.push_back((bytes >> double(shift)) & double((1 << bits) - 1));
  return stack(codes, -1).flatten(-2);
}

Tensor middleCode(Tensor scales, int64_t bits) {
  return scalarLike(scales, double(1 << (bits - 1))).broadcastTo(scales.shape());
}

/// [..., blocks], in the scales' shape.
Tensor zerosOf(const Node &node, size_t input, Tensor scales, int64_t bits) {
  Tensor given = node.optionalInput(input);
  if (!given)
    return middleCode(scales, bits);
  if (!given.element().isUnsignedInteger(8))
    return given.reshape(scales.shape()).to(scales.element());
  Size blocks = scales.size(-1);
  Tensor rows = given.reshape(join({scales.shape().drop_back(), ceilDiv(blocks * bits, 8)}));
  return unpack(rows, bits).slice(-1, 0, blocks).to(scales.element());
}

/// The codes are [..., blocks, block].
Tensor dequantizeBlocks(Tensor codes, Tensor zeros, Tensor scales) {
  return (codes.to(scales.element()) - zeros.unsqueeze(-1)) * scales.unsqueeze(-1);
}

Results packedMatmul(const Node &node) {
  node.expect("weight_prepacked", 0);
  Tensor x = node.input(0);
  int64_t k = node.positive("K"), n = node.positive("N"), block = node.positive("block_size");
  int64_t bits = bitsOf(node), blocks = llvm::divideCeil(k, block);
  need(demandEqual(x.size(-1), k), "rows of ", k, " elements, not of ", x.size(-1));
  Tensor codes = unpack(node.input(1), bits).reshape({n, blocks, block});
  Tensor scales = floatsOf(node.input(2)).reshape({n, blocks});
  Tensor zeros = zerosOf(node, 3, scales, bits);
  Tensor rows = padDim(floatsOf(x), -1, 0, blocks * block - k);
  auto times = [&](Tensor lhs, Tensor weights) {
    return matmul(lhs, weights.transpose(0, 1), lhs.element());
  };

  // At this level the model's author has allowed the rows to be rounded to bytes.
  constexpr int64_t levelOfBytes = 4;
  bool roundsRows = node.integer("accuracy_level", 0) == levelOfBytes;
  // The integer kernel takes the middle code for the zero. Each block's sum makes up for another.
  Tensor middle = middleCode(scales, std::max<int64_t>(bits, 4));
  Tensor weights = dequantizeBlocks(codes, roundsRows ? middle : zeros, scales);
  if (roundsRows)
    weights.getDefiningOp()->setAttr(roundsRowsAttr, node.b.builder.getUnitAttr());
  Tensor sums = times(rows, weights.flatten(-2));
  if (roundsRows && (node.optionalInput(3) || bits < 4))
    sums = sums + times(rows.unflatten(-1, {blocks, block}).sum(-1).squeeze(-1),
                        (middle - zeros) * scales);
  return (node.optionalInput(5) ? sums + floatsOf(node.input(5)) : sums).to(x.element());
}

/// Only the rows that are read are dequantized. An index that is out of range gives zeros.
Results packedGather(const Node &node) {
  Converter &b = node.b;
  Tensor table = node.input(0), indices = node.input(1).toIndex();
  need(table.rank() == 2 && table.element().isInteger() &&
           table.axis(node.integer("gather_axis", 0)) == 0 &&
           table.axis(node.integer("quantize_axis", 1)) == 1,
       "a matrix of integers, with blocks along the rows that it gathers");
  int64_t bits = bitsOf(node), block = node.positive("block_size", 128);
  Tensor count = b.number(table.size(0)), places = where(indices < 0, indices + count, indices);
  Tensor scales = floatsOf(node.input(2)).expectRank(2), codes = table.take(0, places);
  bool isPacked = table.element().isUnsignedInteger(8);
  Tensor zeros = isPacked || node.optionalInput(3) ? zerosOf(node, 3, scales, bits)
                                                   : b.zeros(scales.shape(), scales.element());
  codes = isPacked ? unpack(codes, bits) : codes;
  Size width = codes.size(-1), blocks = scales.size(1);
  codes = padDim(codes, -1, 0, blocks * block - width).unflatten(-1, {blocks, block});
  Tensor rows = dequantizeBlocks(codes, zeros.take(0, places), scales.take(0, places)).flatten(-2);
  Tensor isInside = ((places >= 0) & (places < count)).unsqueeze(-1);
  return where(isInside, rows.slice(-1, 0, width), 0).to(node.input(2).element());
}

} // namespace

Rules packedWeightRules() {
  return {{"ms.MatMulNBits", packedMatmul}, {"ms.GatherBlockQuantized", packedGather}};
}

} // namespace tenon::onnx
