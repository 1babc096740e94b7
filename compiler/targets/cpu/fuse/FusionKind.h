// What fusion may do with each op. Fusion.h defines the words.
#pragma once

#include "compiler/ttir/ir/KernelOps.h"

namespace tenon::cpu {

enum class FusionKind : uint8_t {
  /// No kernel computes it, so it stays for the host library: an FFT, a loop, a weight.
  Opaque,
  /// Costs only index arithmetic, and so is inlined into any number of users: a reshape, a slice,
  /// an arange, a constant of one value. So are packed weights, which must never be stored wide.
  View,
  /// Computes each element from a few of its operands': an elementwise op, a pad, a concat, a
  /// gather.
  Pointwise,
  /// Decides the loops of its nest, which so has at most one: a sum, a matmul, a transform of
  /// Winograd's.
  Anchor,
  /// An anchor that is always its nest's root and has a kernel to itself: a general reduce, a
  /// scatter, a sort, a running total, attention.
  Standalone,
};

FusionKind fusionKindOf(mlir::Operation *op);

/// Of the kind `Anchor` or `Standalone`.
bool decidesLoops(mlir::Operation *op);

inline bool isWinograd(mlir::Operation *op) {
  return mlir::isa_and_present<ttir::WinogradInputOp, ttir::WinogradOutputOp>(op);
}

/// What `tensor` is a chain of views of; itself if it is no view.
mlir::Value skipViews(mlir::Value tensor);
mlir::Value skipReshapes(mlir::Value tensor);

/// The first operands of `op`, if its results are those, updated in place.
mlir::OperandRange inPlaceOperands(mlir::Operation *op);

} // namespace tenon::cpu
