// Text that older versions of MLIR wrote.
#pragma once

#include "mlir/IR/Operation.h"

namespace tenon::tosa {

/// Keeps MLIR's parser from silently dropping what an old file says. No column moves.
void adaptOldText(std::string &text);

/// Whether what is parsed from `text` may need `upgradeClamps`.
bool mayHaveOldClamps(llvm::StringRef text);
/// Rewrites `min_int`, `max_int`, `min_fp` and `max_fp` in IR that is not yet verified.
void upgradeClamps(mlir::Operation *root);

/// For text that could not be read: says so if it predates TOSA 1.0, and is otherwise empty.
std::string explainOldSyntax(llvm::StringRef text);

} // namespace tenon::tosa
