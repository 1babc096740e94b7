#include "compiler/support/sizes/Shape.h"

#include "llvm/ADT/SmallVectorExtras.h"
#include "llvm/ADT/StringExtras.h"

#include <numeric>

namespace tenon {

Size Shape::product() const {
  return std::accumulate(begin(), end(), tenon::Size(1), std::multiplies());
}

Shape Shape::strides() const {
  Shape strides(size(), 1);
  for (size_t dim = size(); dim-- > 1;)
    strides[dim - 1] = strides[dim] * (*this)[dim];
  return strides;
}

bool Shape::isStatic() const { return llvm::all_of(*this, std::mem_fn(&tenon::Size::isStatic)); }

Dims Shape::staticValues() const {
  return llvm::map_to_vector(*this, std::mem_fn(&tenon::Size::staticValue));
}

std::string Shape::str() const {
  return "[" + llvm::join(llvm::map_range(*this, std::mem_fn(&tenon::Size::str)), ", ") + "]";
}

bool surelyEqual(const Shape &lhs, const Shape &rhs) {
  return llvm::equal(lhs, rhs, [](Size a, Size b) { return surelyEqual(a, b); });
}

bool demandEqual(const Shape &lhs, const Shape &rhs) {
  if (lhs.size() != rhs.size())
    return false;
  // All pairs are visited, so that one new start serves them all.
  bool areEqual = true;
  for (auto [a, b] : llvm::zip(lhs, rhs))
    areEqual &= demandEqual(a, b);
  return areEqual;
}

} // namespace tenon
