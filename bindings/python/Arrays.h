// NumPy arrays as the runtime's tensors, and back, without copies.
#pragma once

#include "base/Tensor.h"

#include <nanobind/nanobind.h>

namespace tenon::python {

namespace nb = nanobind;

/// Each module calls this once, before it uses the rest.
void importNumPy();

/// NumPy's dtype, or ml_dtypes' where NumPy has none.
nb::handle toDtype(ElementType type);

/// Text from a file, which may hold any bytes.
inline nb::object toText(std::string_view bytes) {
  return nb::steal(PyUnicode_DecodeUTF8(bytes.data(), bytes.size(), "replace"));
}

/// A NumPy array that is row-major, aligned and in this machine's byte order.
class DenseArray {
public:
  /// Takes whatever `numpy.asarray` does, and copies only what is not dense already.
  /// `label` names the value in errors.
  DenseArray(nb::handle value, std::string_view label);
  /// The array keeps `buffer` until its last reference goes.
  DenseArray(const base::TensorType &type, base::Buffer buffer);

  base::TensorType type(std::string_view label) const;
  /// True only if `type()` would be `expected`; allocates nothing.
  bool matches(const base::TensorType &expected) const;
  std::byte *data() const;
  size_t bytes() const;
  bool isWritable() const;
  bool overlaps(const DenseArray &other) const;

  DenseArray copy() const;
  /// The same memory as another type.
  DenseArray view(const base::TensorType &type) const;

  nb::object object;

private:
  explicit DenseArray(nb::object array) : object(std::move(array)) {}
};

} // namespace tenon::python
