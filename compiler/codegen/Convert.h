// How code holds an element of each type, and the conversions between any two.
#pragma once

#include "compiler/codegen/Code.h"

namespace tenon::codegen {

/// f32 and f64 are held as they are, and any other type as a signless integer of its bits. That
/// includes narrow floats, and complex numbers, whose real part is the low half.
mlir::Type registerType(mlir::Type element);

/// The type in which `element` is computed and summed: f32 for narrower floats, or else itself.
mlir::Type accumulatorType(mlir::Type element);

bool isNarrowFloat(mlir::Type element);

/// What `ttir.typecast` does: one rounding to nearest even, or truncation with saturation.
Expr convert(Expr value, mlir::Type from, mlir::Type to);

/// An integer that is to index a tensor, as an i64. It saturates.
Expr toPosition(Expr value, mlir::Type from);

Expr realPart(Expr complex);
Expr imagPart(Expr complex);
Expr makeComplex(Expr real, Expr imag);

} // namespace tenon::codegen
