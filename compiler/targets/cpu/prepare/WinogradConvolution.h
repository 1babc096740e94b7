// Rewrites a convolution as Winograd's: a transform of the image, one matmul for each point, and a
// transform of the products. emit/WinogradMatrices.h has the mathematics.
#pragma once

#include "compiler/targets/cpu/Target.h"
#include "compiler/ttir/build/Builder.h"

namespace tenon::cpu {

/// Null if Winograd is no faster, or cannot keep its promise with these weights.
mlir::Value convolveByWinograd(ttir::Builder &b, ttir::Conv2dOp op, const Target &target);

} // namespace tenon::cpu
