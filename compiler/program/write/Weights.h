// Constant tensors as the runtime's bytes, and the section of a file that holds them.
#pragma once

#include "base/Tensor.h"

#include "mlir/IR/BuiltinAttributes.h"
#include "llvm/ADT/MapVector.h"

namespace tenon {

base::TensorType toRuntimeType(mlir::Type tensor);

/// The elements of a dense attribute or a dense resource, borrowed if they are stored that way.
base::Buffer toBuffer(mlir::ElementsAttr tensor);

/// A dense attribute for a few bytes, which shows a splat and lets equal values merge. Otherwise a
/// dense resource that shares `bytes`.
mlir::ElementsAttr toAttribute(mlir::ShapedType type, llvm::StringRef name,
                               const base::Buffer &bytes);

/// Frees the memory of a dense resource that will not be read again.
void release(mlir::ElementsAttr tensor);

class WeightSection {
public:
  /// The offset of `tensor`'s bytes, which is that of any equal bytes added before.
  uint64_t add(mlir::ElementsAttr tensor);
  uint64_t size() const { return end; }
  /// Releases each resource once it is copied, so that the weights are never in memory twice.
  void moveTo(std::byte *section);

private:
  struct Entry {
    mlir::ElementsAttr tensor;
    base::Buffer bytes;
    uint64_t offset;
  };
  llvm::MapVector<llvm::StringRef, Entry> entries; // By content.
  uint64_t end = 0;
};

} // namespace tenon
