// MLIR's types as the runtime knows them, and short ways to ask a tensor for its shape.
#pragma once

#include "compiler/support/sizes/Attributes.h"
#include "format/ElementType.h"

#include "mlir/IR/BuiltinTypes.h"
#include "mlir/IR/Value.h"

#include <optional>

namespace tenon {

/// Signless integers count as signed, as in StableHLO. Empty for a type that Tenon cannot store.
std::optional<ElementType> toElementType(mlir::Type type);
mlir::Type toMlirType(ElementType type, mlir::MLIRContext *context);

// These are for verified IR, where tensors have known shapes and elements that Tenon can store.
inline mlir::RankedTensorType typeOf(mlir::Value tensor) {
  return mlir::cast<mlir::RankedTensorType>(tensor.getType());
}
inline Shape shapeOf(mlir::Value tensor) { return shapeOf(typeOf(tensor)); }
inline int64_t rankOf(mlir::Value tensor) { return typeOf(tensor).getRank(); }
Size sizeOf(mlir::Value tensor);
inline mlir::Type elementOf(mlir::Value tensor) { return typeOf(tensor).getElementType(); }
const ElementInfo &info(mlir::Type element);
inline Size bytesOf(mlir::Value tensor) { return sizeOf(tensor) * info(elementOf(tensor)).bytes(); }

// These are for constants, and for ops that cannot be symbolic. They throw a `NeedsStaticSize`.

llvm::ArrayRef<int64_t> staticShapeOf(mlir::Value tensor);
inline int64_t staticSizeOf(mlir::Value tensor) { return llvm::product_of(staticShapeOf(tensor)); }
inline int64_t staticBytesOf(mlir::Value tensor) { return bytesOf(tensor).staticValue(); }

} // namespace tenon
