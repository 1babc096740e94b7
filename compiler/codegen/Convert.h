// Conversions between any two element types, each held as its `registerType`.
#pragma once

#include "compiler/codegen/Code.h"

namespace tenon::cpu {

/// What `ttir.typecast` does: one rounding to nearest even, or truncation with saturation.
Expr convert(Expr value, mlir::Type from, mlir::Type to);

Expr realPart(Expr complex);
Expr imagPart(Expr complex);
Expr makeComplex(Expr real, Expr imag);

} // namespace tenon::cpu
