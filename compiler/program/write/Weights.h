// The section of a file that holds the constant tensors.
#pragma once

#include "base/Tensor.h"
#include "compiler/support/Buffers.h"

#include "mlir/IR/BuiltinAttributes.h"
#include "llvm/ADT/MapVector.h"

namespace tenon {

base::TensorType toRuntimeType(mlir::Type tensor);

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
