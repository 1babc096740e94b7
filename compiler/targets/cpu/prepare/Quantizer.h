// Makes the operands of `ttir.unpack_weights` and `ttir.quantized_matmul` from a model's constants.
// It is native code, since a search for each scale would take the folder minutes.
#pragma once

#include "compiler/targets/cpu/prepare/WeightSources.h"

namespace tenon::cpu {

/// KernelOps.td describes the layout.
struct GroupedWeights {
  int64_t bits;
  mlir::ElementsAttr words, scales;
  /// Null if all are 0.
  mlir::ElementsAttr zeros = {};
};

/// Whether a constant matrix has scores that mask keys, and so is no embedding.
bool holdsMask(mlir::Value table);

/// Rounds a constant of floats. Each group has the scale that gives it the least error among those
/// tried. Empty if a weight is not finite.
std::optional<GroupedWeights> quantize(const Matrices &weights, int64_t bits, int64_t panelWidth);

/// Keeps a model's own codes, scales and zeros. Empty unless those are constants that whole groups
/// share.
std::optional<GroupedWeights> repack(const Matrices &weights, const Dequantization &dequantization,
                                     int64_t panelWidth);

} // namespace tenon::cpu
