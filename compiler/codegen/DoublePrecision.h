// Functions of f64, as formulas on vectors. Each serves the ordinary range of its operands, and
// leaves a lane outside that range to C's library.
#pragma once

#include "compiler/codegen/Code.h"

namespace tenon::codegen {

bool hasDoublePrecisionFormula(llvm::StringRef name);

/// The function that C calls `name`, which must have a formula.
Expr inDoublePrecision(llvm::StringRef name, llvm::ArrayRef<Expr> operands);

} // namespace tenon::codegen
