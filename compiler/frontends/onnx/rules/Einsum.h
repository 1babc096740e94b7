// Einstein's notation, as diagonals, sums and one product after another.
#pragma once

#include "compiler/frontends/onnx/Node.h"

namespace tenon::onnx {

/// As NumPy's. It multiplies the operands from left to right.
Tensor einsum(llvm::StringRef equation, llvm::ArrayRef<Tensor> operands);

} // namespace tenon::onnx
