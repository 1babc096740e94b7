// All that codegen/ knows of a target: the few operations that each has its own way to compute.
// Everything else is written in MLIR's arith, math, scf and vector dialects.
#pragma once

#include "compiler/codegen/Expr.h"

namespace tenon::codegen {

struct TargetOps {
  /// Computes the function of C's math library that has this name, on f64. Every target has one.
  Expr (*callLibm)(llvm::StringRef name, llvm::ArrayRef<Expr> operands);
  /// The same for a function of one complex number. Only a target that has those needs it.
  Exprs (*callComplexLibm)(llvm::StringRef name, Expr real, Expr imag) = nullptr;

  // The rest are offers. Where a target makes none, a longer formula takes its place.

  /// Whether `arith.extf` and `arith.truncf` are the best way between f16 and f32.
  bool convertsF16 = false;
  /// `value * 2^exponent` on f32, rounded once. The exponent is a whole number, as a float.
  Expr (*ldexp)(Expr value, Expr exponent) = nullptr;
  /// `table[index % lookUpSize]` for an index of i32, without a load for each lane.
  Expr (*lookUp)(llvm::ArrayRef<float> table, Expr index) = nullptr;

  static constexpr int lookUpSize = 32;
};

} // namespace tenon::codegen
