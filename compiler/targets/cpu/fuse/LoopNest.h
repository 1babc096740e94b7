// A nest is the set of ops that one loop nest computes: a root, whose result is stored, and the
// ops that are inlined into it. A kernel is a function of one or more nests.
#pragma once

#include "compiler/ttir/ir/Ops.h"

namespace tenon::cpu {

/// The module, inside the program's, that holds the kernels until they are linked.
inline constexpr llvm::StringLiteral kernelModuleName = "kernels";
/// Of the root of each nest in a kernel.
inline constexpr llvm::StringLiteral rootAttr = "cpu.root";
/// Of a kernel of several nests: task `t` computes the `t`th of this many parts of each.
inline constexpr llvm::StringLiteral partsAttr = "cpu.parts";
/// Of a dot whose right side is a view of weights in panels.
inline constexpr llvm::StringLiteral packedAttr = "cpu.packed";
/// Of a packed dot of narrow elements, whose panels hold 32 bits of K in each lane.
inline constexpr llvm::StringLiteral groupedAttr = "cpu.grouped";
/// Of a multiply of i32 whose factors fit i16, the first with no sign. As pairs of i16 they then
/// have the same product.
inline constexpr llvm::StringLiteral wordsAttr = "cpu.words";

enum class Role : uint8_t {
  Opaque,   // Not for a kernel.
  View,     // Costs only index arithmetic, and so is inlined into any number of users.
  Computed, // One element at a time, from a few of its operands'.
  Anchor,   // A reduction or contraction. It shapes the loops, so a nest has at most one.
  Alone,    // Has a body, and a kernel to itself.
};

Role roleOf(mlir::Operation *op);

inline bool isWinograd(mlir::Operation *op) {
  return mlir::isa_and_present<ttir::WinogradInputOp, ttir::WinogradOutputOp>(op);
}

/// What `tensor` is a chain of views of; itself if it is no view.
mlir::Value viewed(mlir::Value tensor);

/// The first operands of `op`, if its results are those, updated in place.
mlir::OperandRange updatedBy(mlir::Operation *op);

struct Nest {
  Nest(mlir::Operation *root, llvm::function_ref<bool(mlir::Operation *)> isInlined);

  mlir::Operation *root;
  mlir::Operation *anchor = nullptr;
  /// Operands before their users, and so the root last.
  llvm::SetVector<mlir::Operation *> ops;
  /// What it loads, other than from its own results.
  llvm::SetVector<mlir::Value> inputs;
  /// Of the widest element.
  int bits = 0;
  /// A rough figure, for sharing out the work.
  int64_t cycles = 0;
  /// The sum of `costOf` its ops.
  int cost = 0;
};

/// Roughly the instructions for one vector of a View's or Computed op's result.
int costOf(mlir::Operation *op);

/// Into how many tasks to cut work, whatever the number of threads; results do not depend on it.
int64_t tasksFor(int64_t cycles);

} // namespace tenon::cpu
