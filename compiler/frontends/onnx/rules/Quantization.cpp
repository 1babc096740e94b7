// Quantizing, dequantizing, and the ops that take and give quantized tensors.
#include "compiler/frontends/onnx/rules/Integers.h"
#include "compiler/frontends/onnx/rules/Windows.h"
#include "compiler/ttir/build/Normalization.h"

using namespace mlir;
using namespace tenon::ttir;

namespace tenon::onnx {
namespace {

/// One number as a tensor of rank 0, and anything else as it is.
Tensor scalarIfOne(Tensor x) { return sizeOf(x) == 1 ? x.reshape({}) : x; }

Tensor zeroOf(const Node &node, size_t input, Type element) {
  return node.optionalInput(input) ? scalarIfOne(node.input(input)) : node.b.scalar(element, 0);
}

/// Three inputs in a row.
Quantized quantizedInput(const Node &node, size_t first) {
  Tensor codes = node.input(first);
  return {codes, scalarIfOne(node.input(first + 1)), zeroOf(node, first + 2, codes.element())};
}

Tensor dequantize(const Quantized &x) {
  Type real = atLeastF32(x.scale.element());
  // Codes of 32 bits would be rounded before their zero is taken off.
  Type exact = info(x.codes.element()).bits < 32 ? real : x.codes.element();
  return (x.codes.to(exact) - x.zero.to(exact)).to(real) * x.scale.to(real);
}

/// `steps` are the values divided by their scale.
Tensor toCodes(Tensor steps, Tensor zero, bool saturates = true) {
  const ElementInfo &codes = info(zero.element());
  steps = steps.atLeastF32();
  if (codes.isFloat())
    return convert(where(equal(zero.atLeastF32(), 0), steps, steps + zero.to(steps.element())),
                   zero.element(), saturates);
  // The cast saturates.
  return (roundEven(steps) + zero.to(steps.element())).to(zero.element());
}

/// With the scale and the zero point of two inputs in a row.
Tensor requantize(const Node &node, Tensor values, size_t first) {
  Tensor scale = node.scalarInput(first).to(values.element());
  return toCodes(values / scale, zeroOf(node, first + 1, node.input(0).element()));
}

/// Lines up a tensor with its scale and zero point, which are for all of it, for each index along
/// an axis, or for each block along that axis.
struct Granularity {
  Granularity(const Node &node, Tensor whole)
      : whole(whole), axis(node.integer("axis", 1)), block(node.integer("block_size", 0)) {
    need(block >= 0 && block <= INT32_MAX, "a `block_size` that is not negative");
    if (sizeOf(node.input(1)) == 1)
      block = 0;
  }

  /// Blocks become a dimension of their own.
  Tensor split() const {
    if (block == 0)
      return whole;
    Size blocks = ceilDiv(whole.size(axis), block);
    return padDim(whole, axis, 0, blocks * block - whole.size(axis))
        .unflatten(axis, {blocks, block});
  }

  Tensor align(Tensor parameter) const {
    if (sizeOf(parameter) == 1)
      return parameter.reshape({});
    if (block == 0)
      return parameter.expectRank(1).along(whole, axis);
    Shape shape = whole.shape();
    shape[whole.axis(axis)] = ceilDiv(whole.size(axis), block);
    return parameter.broadcastTo(shape).unsqueeze(whole.axis(axis) + 1);
  }

  Tensor merge(Tensor result) const {
    int64_t dim = block == 0 ? 0 : whole.axis(axis);
    return block == 0 ? result : result.flatten(dim, dim + 1).slice(dim, 0, whole.size(dim));
  }

  Tensor whole;
  int64_t axis, block;
};

Results quantizeLinear(const Node &node) {
  Granularity parts(node, node.input(0));
  Tensor scale = parts.align(node.input(1));
  Type codes = node.type("output_dtype") ? node.type("output_dtype") : node.b.unsignedType(8);
  Type precision = node.type("precision") ? node.type("precision") : scale.element();
  if (!info(precision).isFloat() || info(precision).bits < 16)
    precision = node.b.builder.getF32Type();
  Tensor steps = parts.split().to(precision) / scale.to(precision);
  return parts.merge(
      toCodes(steps, parts.align(zeroOf(node, 2, codes)), node.flag("saturate", true)));
}

Results dequantizeLinear(const Node &node) {
  Granularity parts(node, node.input(0));
  Quantized x{parts.split(), parts.align(node.input(1)),
              parts.align(zeroOf(node, 2, node.input(0).element()))};
  Type element = node.type("output_dtype") ? node.type("output_dtype") : x.scale.element();
  Tensor values = parts.merge(dequantize(x).to(element));
  if (parts.block == 0 && x.zero.element() == x.codes.element() &&
      (x.zero.rank() == 0 || x.zero.shape() == x.scale.shape()))
    node.b.quantized[values] = x;
  return values;
}

/// As unsigned bytes that span the range of `x` and 0.
Quantized quantizeToRange(Tensor x) {
  Tensor least = minimum(x.flatten().min(0).reshape({}), 0);
  Tensor most = maximum(x.flatten().max(0).reshape({}), 0);
  Tensor scale = where(equal(most, least), 1, (most - least) / UINT8_MAX);
  Tensor zero = toCodes(-least / scale, x.builder().scalar(x.builder().unsignedType(8), 0));
  return {toCodes(x / scale, zero), scale, zero};
}

Results dynamicQuantize(const Node &node) {
  auto [codes, scale, zero] = quantizeToRange(floatsOf(node.input(0)));
  return {codes, scale, zero};
}

/// A vector for the left side of a product has an element for each row.
Quantized byRows(Quantized x) {
  for (Tensor *part : {&x.scale, &x.zero})
    if (*part && part->rank() == 1)
      *part = part->unsqueeze(1);
  return x;
}

Quantized codesAndZero(const Node &node, size_t codes, size_t zero) {
  return {node.input(codes), Tensor(), zeroOf(node, zero, node.input(codes).element())};
}

Results matmulOfIntegers(const Node &node) {
  return integerMatmul(node.b, byRows(codesAndZero(node, 0, 2)), codesAndZero(node, 1, 3));
}

Results convolutionOfIntegers(const Node &node) {
  return channelsFirst(
      integerConvolution(node, codesAndZero(node, 0, 2), codesAndZero(node, 1, 3)));
}

/// What one unit of a sum of products stands for.
Tensor unitOf(const Quantized &lhs, const Quantized &rhs) {
  return floatsOf(lhs.scale) * floatsOf(rhs.scale);
}

/// As `requantize`, but with the one factor that ONNX's reference has.
Tensor rescale(const Node &node, Tensor sums, Tensor unit, size_t first) {
  Tensor factor = unit / node.scalarInput(first).to(unit.element());
  return toCodes(sums.to(factor.element()) * factor,
                 zeroOf(node, first + 1, node.input(0).element()));
}

Results linearMatmul(const Node &node) {
  Quantized lhs = byRows(quantizedInput(node, 0)), rhs = quantizedInput(node, 3);
  return rescale(node, integerMatmul(node.b, lhs, rhs), unitOf(lhs, rhs), 6);
}

Results linearConvolution(const Node &node) {
  Quantized input = quantizedInput(node, 0), kernel = quantizedInput(node, 3);
  Tensor sums = integerConvolution(node, input, kernel);
  if (node.optionalInput(8))
    sums = sums + node.input(8);
  return channelsFirst(rescale(node, sums, unitOf(input, kernel), 6));
}

Results linearGemm(const Node &node) {
  Quantized lhs = quantizedInput(node, 0), rhs = quantizedInput(node, 3);
  lhs.codes = node.flag("transA") ? lhs.codes.transpose(0, 1) : lhs.codes;
  rhs.codes = node.flag("transB") ? rhs.codes.transpose(0, 1) : rhs.codes;
  Tensor sums = integerMatmul(node.b, lhs, rhs), unit = unitOf(lhs, rhs) * node.real("alpha", 1);
  if (node.optionalInput(6))
    sums = sums + node.input(6);
  return node.optionalInput(7) ? rescale(node, sums, unit, 7) : sums.to(unit.element()) * unit;
}

Tensor productInFloats(const Node &node, const Quantized &lhs, const Quantized &rhs, size_t bias) {
  Tensor unit = unitOf(lhs, rhs);
  Tensor sums = integerMatmul(node.b, lhs, rhs).to(unit.element()) * unit;
  return (node.optionalInput(bias) ? sums + floatsOf(node.input(bias)) : sums)
      .to(rhs.scale.element());
}

Results matmulToFloats(const Node &node) {
  Quantized lhs = byRows(codesAndZero(node, 0, 4)), rhs = codesAndZero(node, 1, 5);
  // The scales just broadcast against the sums, and ONNX Runtime's optimiser may exchange them.
  lhs.scale = scalarIfOne(node.input(2));
  rhs.scale = scalarIfOne(node.input(3));
  return productInFloats(node, lhs, rhs, 6);
}

Results dynamicMatmul(const Node &node) {
  return productInFloats(node, quantizeToRange(floatsOf(node.input(0))), quantizedInput(node, 1),
                         4);
}

template <Kind kind>
Results linearBinary(const Node &node) {
  Tensor lhs = dequantize(quantizedInput(node, 0)), rhs = dequantize(quantizedInput(node, 3));
  return requantize(node, elementwise(kind, lhs, rhs), 6);
}

Results linearSigmoid(const Node &node) {
  return requantize(node, sigmoid(dequantize(quantizedInput(node, 0))), 3);
}

Results linearLeakyRelu(const Node &node) {
  Tensor x = dequantize(quantizedInput(node, 0));
  return requantize(node, where(x < 0, x * node.real("alpha", 0.01), x), 3);
}

Results linearGlobalAverage(const Node &node) {
  Tensor x = dequantize(quantizedInput(node, 0));
  int64_t channelDim = x.axis(node.flag("channels_last") ? -1 : 1);
  return requantize(node, x.mean(otherDims(x.rank(), {0, channelDim})), 3);
}

Results linearAveragePool(const Node &node) {
  node.expect("channels_last", 0);
  return requantize(node, averageOverWindows(node, dequantize(quantizedInput(node, 0))), 3);
}

/// It names the opset of the `Softmax` that it stands for.
Results linearSoftmax(const Node &node) {
  Tensor x = dequantize(quantizedInput(node, 0));
  int64_t dim = x.axis(node.integer("axis", -1));
  Tensor shares = softmax(node.integer("opset") < 13 ? x.flatten(dim) : x, dim);
  return requantize(node, shares.reshape(x.shape()), 3);
}

Results linearConcat(const Node &node) {
  Tensors parts;
  for (size_t first = 2; node.optionalInput(first); first += 3)
    parts.push_back(dequantize(quantizedInput(node, first)));
  return toCodes(concatenate(parts, node.integer("axis")) / node.scalarInput(0),
                 node.scalarInput(1));
}

} // namespace

Rules quantizationRules() {
  return {
      {"QuantizeLinear ms.QuantizeLinear", quantizeLinear},
      {"DequantizeLinear ms.DequantizeLinear", dequantizeLinear},
      {"DynamicQuantizeLinear", dynamicQuantize},
      {"MatMulInteger", matmulOfIntegers},
      {"ConvInteger", convolutionOfIntegers},
      {"QLinearMatMul", linearMatmul},
      {"QLinearConv", linearConvolution},
      {"ms.QGemm", linearGemm},
      {"ms.MatMulIntegerToFloat", matmulToFloats},
      {"ms.DynamicQuantizeMatMul", dynamicMatmul},
      {"ms.QLinearAdd", linearBinary<Kind::Add>},
      {"ms.QLinearMul", linearBinary<Kind::Multiply>},
      {"ms.QLinearSigmoid", linearSigmoid},
      {"ms.QLinearLeakyRelu", linearLeakyRelu},
      {"ms.QLinearGlobalAveragePool", linearGlobalAverage},
      {"ms.QLinearAveragePool", linearAveragePool},
      {"ms.QLinearSoftmax", linearSoftmax},
      {"ms.QLinearConcat", linearConcat},
  };
}

} // namespace tenon::onnx
