// The functions that no instruction computes, each within 3 ULP.
#pragma once

#include "compiler/codegen/Code.h"
#include "format/Elementwise.h"

namespace tenon::cpu {

struct Transcendental {
  EltwiseOpType kind;
  /// Called lane by lane, in f64, unless one of the others applies.
  llvm::StringLiteral libm = "";
  /// For f32, where models spend their time in the function.
  Expr (*onVectors)(Expr) = nullptr;
  /// For f32, on vectors of f64.
  Expr (*widened)(Expr, Expr) = nullptr;

  bool isLeftToLibrary() const { return libm.empty() && !onVectors; }
};

const Transcendental *findTranscendental(EltwiseOpType kind);

/// For f32 or f64. A unary function ignores `y`.
Expr transcendental(EltwiseOpType kind, Expr x, Expr y);

} // namespace tenon::cpu
