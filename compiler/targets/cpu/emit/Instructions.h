// What the emitters know of particular instructions. Every intrinsic of LLVM's is named here.
#pragma once

#include "compiler/targets/cpu/Target.h"
#include "compiler/targets/cpu/emit/Codegen.h"

namespace tenon::cpu {

/// What this CPU offers to the scalar bodies.
TargetOps targetOpsOf(const Target &target);

/// `lhs * rhs + sum`, as one step of a sum of `terms`. It is fused where that is faster.
Expr multiplyAdd(mlir::Type element, Expr lhs, Expr rhs, Expr sum, Size terms);

/// Adds to each 32-bit lane of `sum` the products of four unsigned and four signed bytes, or of two
/// pairs of i16 or bf16. AVX2 has only the instruction for i16. That for bf16 flushes subnormals.
Expr addNarrowProducts(const Target &target, Expr sum, Expr lhs, Expr rhs);

/// The same for pairs of bf16, by instructions that keep subnormals.
Expr addPairsInF32(Expr sum, Expr lhs, Expr rhs);

/// One group of a quantized product, for some rows and some vectors of columns. A step takes one
/// word of a row and of each column, whose codes have `Target::factorBits`.
struct IntegerTile {
  int64_t rows, vectors, steps;
  /// Of the weights' codes.
  int64_t bits;
  /// The codes of a row for `count` steps.
  llvm::function_ref<Expr(int64_t row, const Index &firstStep, int64_t count)> lhs;
  /// A word for each column.
  llvm::function_ref<Expr(const Index &step, int64_t vector)> rhs;
};

/// Whether `addIntegerProducts` takes the codes of weights with their sign, and not as they are
/// stored.
bool takesSignedWeights(const Target &target, int64_t bits);

/// Adds the tile's products to `sums`, which are vectors of i32, listed row by row. They begin as
/// the offsets of `ttir.quantized_matmul`, or as 0 for weights with their sign.
Exprs addIntegerProducts(const Target &target, const IntegerTile &tile, Exprs sums);

} // namespace tenon::cpu
