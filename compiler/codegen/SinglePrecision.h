// The functions that models spend their time in, computed in f32 by range reduction and
// polynomials.
#pragma once

#include "compiler/codegen/Code.h"

namespace tenon::codegen {

using SinglePrecisionFormula = Expr (*)(Expr x);

/// By the function's name in C; null if it has no such formula.
SinglePrecisionFormula findSinglePrecisionFormula(llvm::StringRef name);

} // namespace tenon::codegen
