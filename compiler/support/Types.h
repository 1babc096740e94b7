// MLIR's types as the runtime knows them, and short ways to ask a tensor for its shape.
#pragma once

#include "format/ElementType.h"

#include "mlir/IR/BuiltinTypes.h"
#include "mlir/IR/Value.h"

#include <optional>

namespace tenon {

using Shape = llvm::SmallVector<int64_t>;

/// Signless integers count as signed, as in StableHLO. Empty for a type that Tenon cannot store.
std::optional<ElementType> toElementType(mlir::Type type);
mlir::Type toMlirType(ElementType type, mlir::MLIRContext *context);

// These are for verified IR, where tensors are static and have elements that Tenon can store.
inline mlir::RankedTensorType typeOf(mlir::Value tensor) {
  return mlir::cast<mlir::RankedTensorType>(tensor.getType());
}
inline llvm::ArrayRef<int64_t> shapeOf(mlir::Value tensor) { return typeOf(tensor).getShape(); }
inline int64_t rankOf(mlir::Value tensor) { return typeOf(tensor).getRank(); }
inline int64_t sizeOf(mlir::Value tensor) { return typeOf(tensor).getNumElements(); }
inline mlir::Type elementOf(mlir::Value tensor) { return typeOf(tensor).getElementType(); }
const ElementInfo &info(mlir::Type element);
inline int64_t bytesOf(mlir::Value tensor) {
  return sizeOf(tensor) * info(elementOf(tensor)).bytes();
}

} // namespace tenon
