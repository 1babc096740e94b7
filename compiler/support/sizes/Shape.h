// Lists of sizes, and lists of plain integers.
#pragma once

#include "compiler/support/sizes/Size.h"

#include "llvm/ADT/ArrayRef.h"

namespace tenon {

/// Numbers of dimensions, strides of windows, static shapes and other integers that are known when
/// compiling.
using Dims = llvm::SmallVector<int64_t>;

/// The sizes of a tensor's dimensions, or any other list of sizes.
class Shape : public llvm::SmallVector<Size, 4> {
public:
  // Inside the class, `Size` alone is a member of LLVM's.
  Shape() = default;
  Shape(std::initializer_list<tenon::Size> sizes) : SmallVector(sizes) {}
  Shape(size_t count, tenon::Size size) : SmallVector(count, size) {}
  Shape(tenon::Size only) : SmallVector(1, only) {}
  Shape(std::integral auto only) : SmallVector(1, only) {}
  template <class Range>
    requires std::convertible_to<std::ranges::range_value_t<Range>, tenon::Size>
  Shape(const Range &sizes) : SmallVector(std::ranges::begin(sizes), std::ranges::end(sizes)) {}

  bool operator==(const Shape &other) const { return all() == other.all(); }

  Shape slice(size_t start, size_t count) const { return all().slice(start, count); }
  Shape take_front(size_t count = 1) const { return all().take_front(count); }
  Shape take_back(size_t count = 1) const { return all().take_back(count); }
  Shape drop_front(size_t count = 1) const { return all().drop_front(count); }
  Shape drop_back(size_t count = 1) const { return all().drop_back(count); }

  tenon::Size product() const;
  /// The row-major strides of a tensor of this shape.
  Shape strides() const;
  bool isStatic() const;
  /// Throws a `NeedsStaticSize` unless it is static.
  Dims staticValues() const;
  /// `[b, 3]`
  std::string str() const;

private:
  llvm::ArrayRef<tenon::Size> all() const { return *this; }
};

bool surelyEqual(const Shape &lhs, const Shape &rhs);
/// As for sizes, pair by pair.
bool demandEqual(const Shape &lhs, const Shape &rhs);

} // namespace tenon
