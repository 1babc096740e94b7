// Products of quantized tensors. Bytes stay bytes, so that a target can use its dot-product
// instructions: the sum of (x - z) * w is that of x * w, less z times that of w.
#pragma once

#include "compiler/frontends/onnx/rules/Common.h"

namespace tenon::onnx {

/// The parts of `x`, if it is the result of dequantizing bytes whose scale and zero change along no
/// dimension but `dim`.
std::optional<Quantized> bytesBehind(Converter &b, Tensor x, std::optional<int64_t> dim = {});

/// Whether so many products of bytes can be summed in an i32, whatever they are.
inline bool cannotOverflow(Size terms) { return surely(terms <= INT32_MAX / (255 * 255)); }

// These leave out the scales, and give i32.

/// The left zero may change from row to row, and the right one from column to column.
Tensor integerMatmul(Converter &b, const Quantized &lhs, const Quantized &rhs);
/// The input has one zero, and the kernel may have one for each output channel. The result has its
/// channels last.
Tensor integerConvolution(const Node &node, const Quantized &input, const Quantized &kernel);

} // namespace tenon::onnx
