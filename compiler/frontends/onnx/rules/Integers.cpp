#include "compiler/frontends/onnx/rules/Integers.h"

#include "compiler/frontends/onnx/rules/Windows.h"
#include "compiler/ttir/build/Pooling.h"

using namespace mlir;
using namespace tenon::ttir;

namespace tenon::onnx {
namespace {

/// The same numbers as unsigned or as signed bytes. Moving codes and zero by 128 leaves their
/// difference as it is.
Quantized asBytes(Quantized x, bool isSigned) {
  need(x.codes.element().isInteger(8) && x.zero.element() == x.codes.element(),
       "bytes, and a zero point of their type");
  if (info(x.codes.element()).isSigned() == isSigned)
    return x;
  ttir::Builder &b = x.codes.builder();
  auto moved = [&](Tensor bytes) {
    Tensor flipped = bytes.to(b.unsignedType(8)) ^ 128;
    return isSigned ? flipped.to(b.builder.getI8Type()) : flipped;
  };
  return {moved(x.codes), x.scale, moved(x.zero)};
}

bool isAllZero(Converter &b, Tensor zeros) {
  std::optional<Shape> known = b.formulasIn(zeros);
  return known && llvm::count(*known, 0) == std::ssize(*known);
}

} // namespace

std::optional<Quantized> bytesBehind(Converter &b, Tensor x, std::optional<int64_t> dim) {
  auto found = b.quantized.find(x);
  if (found == b.quantized.end() || !found->second.codes.element().isInteger(8) || x.rank() < 2)
    return std::nullopt;
  Shape shape = withRank(found->second.scale.shape(), x.rank());
  if (dim)
    shape[x.axis(*dim)] = 1;
  return shape.product() == 1 ? std::optional(found->second) : std::nullopt;
}

Tensor integerMatmul(Converter &b, const Quantized &lhs, const Quantized &rhs) {
  auto [rows, rowScale, rowZero] = asBytes(lhs, /*isSigned=*/false);
  auto [columns, columnScale, columnZero] = asBytes(rhs, /*isSigned=*/true);
  if (rows.rank() == 1)
    return integerMatmul(b, {rows.unsqueeze(0), rowScale, rowZero}, rhs)
        .squeeze(columns.rank() == 1 ? -1 : -2);
  if (columns.rank() == 1)
    return integerMatmul(b, lhs, {columns.unsqueeze(1), columnScale, columnZero}).squeeze(-1);

  Tensor sums = matmul(rows, columns, b.i32());
  Tensor rowShift = rowZero.to(b.i32()), columnShift = columnZero.to(b.i32());
  if (!isAllZero(b, rowZero))
    sums = sums - rowShift * columns.to(b.i32()).sum(-2);
  if (!isAllZero(b, columnZero))
    sums = sums - columnShift * (rows.to(b.i32()) - rowShift).sum(-1);
  return sums;
}

Tensor integerConvolution(const Node &node, const Quantized &input, const Quantized &kernel) {
  Converter &b = node.b;
  auto [pixels, scale, zero] = asBytes(input, /*isSigned=*/false);
  zero = zero.reshape({});
  ConvolutionArguments convolution = convolutionOf(node, pixels, kernel.codes);
  Tensor kernelZero = kernel.zero.flatten();
  if (convolution.groups > 1) {
    // Groups are mostly of one channel, and then have no use for a dot product.
    Tensor shifts = sizeOf(kernelZero) == 1 ? kernelZero : kernelZero.along(kernel.codes, 0);
    convolution.input = convolution.input.to(b.i32()) - zero.to(b.i32());
    convolution.kernel = kernel.codes.to(b.i32()) - shifts.to(b.i32());
    return convolve(convolution);
  }

  // Padding that depends on the call is not a window's.
  if (!convolution.low.isStatic() || !convolution.high.isStatic()) {
    convolution.input = b.pad(convolution.input, join({0, convolution.low, 0}),
                              join({0, convolution.high, 0}), zero);
    convolution.low = convolution.high = Shape(convolution.strides.size(), 0);
  }
  // A dot product takes four adjacent bytes, and a photograph has three channels. A further channel
  // that stands for 0 adds nothing, whatever its weights are.
  Size missing = roundUp(pixels.size(1), 4) - pixels.size(1);
  Tensor image = padDim(convolution.input, -1, 0, missing, zero);
  Tensor rows = patches(image, windowOf(convolution), zero).flatten(pixels.rank() - 1);
  Tensor columns = padDim(channelsLast(kernel.codes), -1, 0, missing).flatten(1).transpose(0, 1);
  return integerMatmul(b, {rows, scale, zero}, {columns, kernel.scale, kernelZero});
}

} // namespace tenon::onnx
