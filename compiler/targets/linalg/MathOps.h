// What Linalg output uses where a kernel would call C's math library: MLIR's op of that meaning.
#pragma once

#include "compiler/codegen/TargetOps.h"

namespace tenon::linalg {

/// They name no processor. The compiler that reads the output chooses the instructions.
codegen::TargetOps portableOps();

/// Whether MLIR has an op for the function that C calls `name`.
bool hasMathOp(llvm::StringRef name, mlir::MLIRContext *context);

} // namespace tenon::linalg
