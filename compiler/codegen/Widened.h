// Functions of f32 that are plain formulas in f64, whose spare digits cover every cancellation.
#pragma once

#include "compiler/codegen/Code.h"

namespace tenon::codegen {

/// Takes vectors of f64 that hold values of f32, and is right to about 35 bits.
using WidenedFormula = Expr (*)(llvm::ArrayRef<Expr> operands);

/// By the function's name in C; null if it has no such formula.
WidenedFormula findWidenedFormula(llvm::StringRef name);

} // namespace tenon::codegen
