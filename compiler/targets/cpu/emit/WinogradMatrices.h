// Winograd's minimal filtering: `tile` results of a correlation with `kernel` taps, from only
// `tile + kernel - 1` products. In two dimensions, result = A ((G w G') * (B x B')) A'.
//
// So 4 x 4 results of a 3 x 3 filter take 36 products for each pair of channels, and not 144.
#pragma once

#include "llvm/ADT/SmallVector.h"

namespace tenon::cpu {

struct WinogradMatrices {
  /// With more points, the rounding errors of f32 grow quickly.
  static constexpr int64_t mostPoints = 6;

  /// By Toom-Cook: polynomials are evaluated at a few small numbers and at infinity.
  WinogradMatrices(int64_t tile, int64_t kernel);

  using Matrix = llvm::SmallVector<llvm::SmallVector<double>>;
  /// B, G and A, by rows.
  Matrix ofInput, ofKernel, ofProducts;
};

} // namespace tenon::cpu
