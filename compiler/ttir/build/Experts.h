// The product of a mixture of experts, in which each group of rows has a matrix of its own.
#pragma once

#include "compiler/ttir/build/Builder.h"

namespace tenon::ttir {

/// Multiplies the rows before `ends[0]` by `matrices[0]`, the next ones by `matrices[1]`, and so
/// on.
Tensor productOfRowGroups(Tensor rows, Tensor matrices, Tensor ends, mlir::Type element);

} // namespace tenon::ttir
