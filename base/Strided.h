// Nests of loops over strided tensors, and the one copy that every view is made with.
#pragma once

#include "base/Error.h"
#include "base/Tensor.h"

#include <cstring>

namespace tenon::base {

/// A position in each of up to three tensors.
using Offsets = std::array<int64_t, 3>;

struct Loop {
  int64_t size = 1;
  Offsets strides{};
};
using Loops = std::vector<Loop>; // The outermost first.

/// Calls `body` with the offsets of each iteration, in order.
template <class Body>
void forEach(std::span<const Loop> loops, const Body &body, Offsets at = {}) {
  if (loops.empty())
    return body(at);
  for (int64_t i = 0; i < loops[0].size; ++i) {
    forEach(loops.subspan(1), body, at);
    for (size_t k = 0; k < at.size(); ++k)
      at[k] += loops[0].strides[k];
  }
}

int64_t iterations(const Loops &loops);

/// The same iterations in the same order, in as few loops as can be.
Loops merged(const Loops &loops);

/// Removes and returns the innermost loop; one of a single iteration if there is none.
Loop popInner(Loops &loops);

Dims denseStrides(const Dims &shape);

/// Those of a dense `shape`, repeated to fill `target` as in NumPy. Throws if it cannot be.
Dims broadcastStrides(const Dims &shape, const Dims &target);

/// The stride of `size` steps of `step` along a dimension of stride `stride`.
int64_t stepped(int64_t stride, int64_t step, int64_t size);

/// Throws unless a view that starts at `first` stays within [0, `extent`).
void requireInside(int64_t first, const Dims &shape, const Dims &strides, int64_t extent);

/// Calls `body` with `bytes`, as a constant if it is the size of an element, for memcpy to inline.
template <class Body>
void withSize(size_t bytes, Body body) {
  switch (bytes) {
  case 1:
    return body(std::integral_constant<size_t, 1>());
  case 2:
    return body(std::integral_constant<size_t, 2>());
  case 4:
    return body(std::integral_constant<size_t, 4>());
  case 8:
    return body(std::integral_constant<size_t, 8>());
  default:
    return body(bytes);
  }
}

inline std::byte *elementAt(const void *data, ElementType type, int64_t index) {
  return static_cast<std::byte *>(const_cast<void *>(data)) + index * info(type).bytes();
}

/// Widens at most a chunk of elements that lie `stride` apart.
void widenStrided(ElementType type, const void *from, int64_t stride, int64_t count, void *to);

class StridedCopy {
public:
  /// The strides count elements.
  StridedCopy(ElementType type, const Dims &shape, const Dims &from, const Dims &to);
  void operator()(const void *from, void *to) const;

private:
  // The strides count bytes: of the source, then of the destination.
  Loops outer;
  Loop reading, writing; // Along which the source and the destination are densest.
  size_t runBytes;       // Contiguous in both.
};

} // namespace tenon::base
