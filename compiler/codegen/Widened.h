// Functions of f32 that are plain formulas in f64, whose spare digits cover every cancellation.
// Each takes vectors of f64 that hold values of f32, and is right to about 35 bits.
#pragma once

#include "compiler/codegen/Code.h"

namespace tenon::cpu::widened {

Expr sin(Expr x, Expr);
Expr cos(Expr x, Expr);
Expr tan(Expr x, Expr);
Expr asin(Expr x, Expr);
Expr acos(Expr x, Expr);
Expr atan(Expr x, Expr);
Expr sinh(Expr x, Expr);
Expr cosh(Expr x, Expr);
Expr asinh(Expr x, Expr);
Expr acosh(Expr x, Expr);
Expr atanh(Expr x, Expr);
Expr cbrt(Expr x, Expr);
Expr pow(Expr x, Expr y);

} // namespace tenon::cpu::widened
