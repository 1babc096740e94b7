// Winograd's minimal filtering: `tile` results of a correlation with `kernel` taps, from only
// `tile + kernel - 1` products. In two dimensions, result = A ((G w G') * (B x B')) A'.
#pragma once

#include "llvm/ADT/SmallVector.h"

namespace tenon::cpu {

struct Winograd {
  /// With more points, the rounding errors of f32 grow quickly.
  static constexpr int64_t mostPoints = 6;

  /// By Toom-Cook: polynomials are evaluated at a few small numbers and at infinity.
  Winograd(int64_t tile, int64_t kernel);

  using Matrix = llvm::SmallVector<llvm::SmallVector<double>>;
  /// B, G and A, by rows.
  Matrix ofInput, ofKernel, ofProducts;
};

} // namespace tenon::cpu
