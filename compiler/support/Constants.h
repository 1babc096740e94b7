// Constant tensors and scalars, between MLIR's attributes and the runtime's bytes.
#pragma once

#include "mlir/IR/BuiltinAttributes.h"

namespace tenon {

/// The bits of each number in element `index` (two for a complex one), the first in the low bits.
llvm::APInt elementBits(mlir::ElementsAttr tensor, int64_t index);

/// The bits of an integer or float attribute.
llvm::APInt scalarBits(mlir::TypedAttr scalar);

/// Whether all elements are known to be equal, without reading them.
bool isSplat(mlir::ElementsAttr tensor);

} // namespace tenon
