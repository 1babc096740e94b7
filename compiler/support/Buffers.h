// Constant tensors as the runtime's bytes, and back.
#pragma once

#include "base/Buffer.h"

#include "mlir/IR/BuiltinAttributes.h"

namespace tenon {

/// The elements of a dense attribute or a dense resource, borrowed if they are stored that way.
base::Buffer toBuffer(mlir::ElementsAttr tensor);

/// A dense attribute for a few bytes, which shows a splat and lets equal values merge. Otherwise a
/// dense resource that shares `bytes`.
mlir::ElementsAttr toAttribute(mlir::ShapedType type, llvm::StringRef name,
                               const base::Buffer &bytes);

} // namespace tenon
