// TTIR with `?` dimensions. Tenon's own ops need the shapes of their operands, which only the
// conversion knows. So reading a model sets each such op aside under another name, where no
// verifier sees it, and the conversion imports it.
#pragma once

#include "compiler/frontends/ttmlir/Rule.h"

namespace tenon::ttmlir {

/// Whether an operand or a result has a `?`.
bool isOpen(mlir::Operation *op);

/// Replaces `op` by one that is only kept.
void setAside(mlir::Operation *op);

/// The op that `aside` stands for, created before it; null if it stands for none.
mlir::Operation *restore(mlir::Operation *aside);

/// The shape of the result of one of Tenon's own ops, from its operands and attributes. Empty for
/// an op that has no such rule.
std::optional<Shape> inferShape(const Source &op);

} // namespace tenon::ttmlir
