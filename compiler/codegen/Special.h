// The gamma function's family, and a Bessel function. Each takes f32 or f64 and computes in f64.
#pragma once

#include "compiler/codegen/Code.h"

namespace tenon::codegen {

Expr logGamma(Expr x);
Expr digamma(Expr x);
/// Hurwitz's: the sum of `(q + k)^-s` over all whole `k` from 0.
Expr zeta(Expr s, Expr q);
Expr polygamma(Expr order, Expr x);
/// The modified Bessel function of order 1, times `exp(-|x|)`.
Expr besselI1e(Expr x);

} // namespace tenon::codegen
