// The functions of C's math library, which no instruction computes, each within 3 ULP.
#pragma once

#include "compiler/codegen/Code.h"

namespace tenon::codegen {

/// The function that C calls `name`, on f32 or f64. It takes the first of these ways that applies:
///
/// 1. for f32, a polynomial in f32 (SinglePrecision.h);
/// 2. for vectors of f32, a plain formula in f64 (Widened.h);
/// 3. for vectors, a formula that has the accuracy of f64 (DoublePrecision.h);
/// 4. the target's `callLibm`, in f64.
Expr transcendental(llvm::StringRef name, llvm::ArrayRef<Expr> operands);

/// Roughly the number of instructions that it takes on a vector of `element`.
int transcendentalCost(llvm::StringRef name, mlir::Type element);

} // namespace tenon::codegen
