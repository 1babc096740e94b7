#include "base/Tensor.h"

#include "base/Error.h"

namespace tenon::base {

void requireRank(size_t rank) {
  if (rank > maxRank)
    fail("a tensor has rank ", rank, ", but the limit is ", maxRank);
}

int64_t product(std::span<const int64_t> sizes) {
  // Leaves room to multiply by an element's size and to add an offset without overflow.
  constexpr int64_t limit = int64_t{1} << 56;
  int64_t nonzero = 1;
  bool empty = false;
  for (int64_t size : sizes) {
    require(size >= 0, "a tensor has a negative dimension");
    if (size == 0)
      empty = true;
    else if (__builtin_mul_overflow(nonzero, size, &nonzero) || nonzero > limit)
      fail("a tensor has more than 2^56 elements");
  }
  return empty ? 0 : nonzero;
}

std::string TensorType::str() const {
  std::string text = "tensor<";
  for (int64_t size : shape)
    text += std::to_string(size) + "x";
  return text.append(info(element).name) + ">";
}

} // namespace tenon::base
