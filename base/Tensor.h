// Dense row-major tensors, as programs take and return them.
#pragma once

#include "base/Buffer.h"
#include "format/ElementType.h"

#include <string>
#include <vector>

namespace tenon::base {

using Dims = std::vector<int64_t>;

inline constexpr size_t maxRank = 256;
void requireRank(size_t rank);

/// Throws if a size is negative or the product is beyond any memory.
int64_t product(std::span<const int64_t> sizes);

struct TensorType {
  ElementType element = ElementType::F32;
  Dims shape;

  int64_t rank() const { return std::ssize(shape); }
  int64_t size() const { return product(shape); }
  size_t bytes() const { return size() * info(element).bytes(); }
  /// As MLIR spells it: `tensor<2x3xf32>`.
  std::string str() const;
  bool operator==(const TensorType &) const = default;
};

struct Tensor {
  TensorType type;
  Buffer buffer;

  /// Uninitialised.
  static Tensor allocate(const TensorType &type) { return {type, Buffer::recycle(type.bytes())}; }
  std::byte *data() const { return buffer.data(); }
};

struct NamedTensor {
  std::string name;
  Tensor tensor;
  /// If a file stores the tensor once for several names, and this is a further one: the first.
  std::string tiedTo = {};
};

} // namespace tenon::base
