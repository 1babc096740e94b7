// The polynomials that approximate functions: how they are fitted, and how code evaluates them.
#pragma once

#include "compiler/codegen/Code.h"

namespace tenon::codegen {

/// The highest power first.
using Coefficients = llvm::SmallVector<double>;

/// Interpolates `function` on [low, high] at Chebyshev's nodes, which is nearly a minimax fit.
Coefficients fitPolynomial(llvm::function_ref<long double(long double)> function, double low,
                           double high, int terms);

Expr polynomial(Expr x, llvm::ArrayRef<double> coefficients);
/// The polynomial whose term of power `k` has the coefficient `term(k)`.
Expr series(Expr x, int terms, llvm::function_ref<double(int)> term);

} // namespace tenon::codegen
