// The arithmetic of complex numbers that is more than that of their parts. All of it is in f64.
#pragma once

#include "compiler/codegen/Convert.h"

namespace tenon::codegen {

struct ComplexExpr {
  explicit ComplexExpr(Expr bits) : bits(bits), re(realPart(bits)), im(imagPart(bits)) {}
  Expr bits, re, im;
};

// These two round as the host library's do.
Expr complexProduct(ComplexExpr x, ComplexExpr y);
Expr complexQuotient(ComplexExpr x, ComplexExpr y);

Expr magnitudeOf(ComplexExpr z);

/// The function that C calls `name` with a `c` before it: exp, log, sqrt, sin, cos or tanh.
Expr complexFunction(llvm::StringRef name, ComplexExpr z);

} // namespace tenon::codegen
