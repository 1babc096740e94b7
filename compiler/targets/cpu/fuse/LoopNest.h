// The ops that one nest of loops computes. Fusion.h defines the words.
#pragma once

#include "compiler/targets/cpu/fuse/FusionKind.h"

namespace tenon::cpu {

struct LoopNest {
  /// `root`, and the ops that it reaches through operands for as long as they are inlined.
  LoopNest(mlir::Operation *root, llvm::function_ref<bool(mlir::Operation *)> isInlined);

  mlir::Value result() const { return root->getResult(0); }
  /// The anchor, if that is a matmul.
  ttir::DotGeneralOp dot() const { return mlir::dyn_cast_or_null<ttir::DotGeneralOp>(anchor); }

  mlir::Operation *root;
  /// Null if all ops are pointwise or views.
  mlir::Operation *anchor = nullptr;
  /// Operands before their users, and so the root last.
  llvm::SetVector<mlir::Operation *> ops;
  /// What it loads, other than from its own results.
  llvm::SetVector<mlir::Value> inputs;
  /// Of any element that it handles. This sets the number of lanes.
  int widestBits = 0;
  /// The sums of the estimates in Cost.h.
  Size cycles = 0;
  int instructions = 0;

private:
  void add(mlir::Operation *op, llvm::function_ref<bool(mlir::Operation *)> isInlined);
};

} // namespace tenon::cpu
