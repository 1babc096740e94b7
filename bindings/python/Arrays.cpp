#include "bindings/python/Arrays.h"

#include "base/Error.h"

// nanobind's own arrays go through DLPack, which costs a microsecond and lacks ml_dtypes' types.
#define NPY_NO_DEPRECATED_API NPY_2_0_API_VERSION
#include <numpy/arrayobject.h>

#include <algorithm>

namespace tenon::python {
namespace {

PyArrayObject *raw(nb::handle array) { return reinterpret_cast<PyArrayObject *>(array.ptr()); }

PyArray_Descr *descriptor(ElementType type) {
  return reinterpret_cast<PyArray_Descr *>(toDtype(type).ptr());
}

std::span<const int64_t> shapeOf(nb::handle array) {
  return {PyArray_DIMS(raw(array)), static_cast<size_t>(PyArray_NDIM(raw(array)))};
}

nb::object own(PyObject *result) {
  if (!result)
    nb::raise_python_error();
  return nb::steal(result);
}

nb::object arrayOver(const base::TensorType &type, void *data, nb::object owner) {
  if (type.rank() > NPY_MAXDIMS)
    base::fail("NumPy cannot hold a ", type.str(), ": it has too many dimensions");
  toDtype(type.element).inc_ref();
  nb::object array =
      own(PyArray_NewFromDescr(&PyArray_Type, descriptor(type.element), type.rank(),
                               type.shape.data(), nullptr, data, NPY_ARRAY_CARRAY, nullptr));
  if (PyArray_SetBaseObject(raw(array), owner.release().ptr()) < 0)
    nb::raise_python_error();
  return array;
}

} // namespace

void importNumPy() {
  if (PyArray_ImportNumPyAPI() < 0)
    nb::raise_python_error();
}

nb::handle toDtype(ElementType type) {
  static std::array<nb::handle, elementTypes.size()> dtypes;
  nb::handle &dtype = dtypes[static_cast<size_t>(type)];
  if (!dtype) {
    nb::module_ numpy = nb::module_::import_("numpy");
    nb::str name(info(type).numpy.data(), info(type).numpy.size());
    // This teaches NumPy the names of its types, but takes longer to import than all else.
    if (!nb::hasattr(numpy, name))
      nb::module_::import_("ml_dtypes");
    dtype = numpy.attr("dtype")(name).release();
  }
  return dtype;
}

DenseArray::DenseArray(nb::handle value, std::string_view label) {
  if (PyArray_Check(value.ptr()) && PyArray_ISCARRAY_RO(raw(value))) {
    object = nb::borrow(value);
    return;
  }
  constexpr int dense = NPY_ARRAY_CARRAY_RO | NPY_ARRAY_NOTSWAPPED;
  object = nb::steal(PyArray_CheckFromAny(value.ptr(), nullptr, 0, 0, dense, nullptr));
  if (!object) {
    nb::python_error error;
    base::fail(label, " is not an array: ", nb::str(error.value()).c_str());
  }
}

DenseArray::DenseArray(const base::TensorType &type, base::Buffer buffer) {
  void *data = buffer.data();
  auto release = [](void *kept) noexcept { delete static_cast<base::Buffer *>(kept); };
  object = arrayOver(type, data, nb::capsule(new base::Buffer(std::move(buffer)), release));
}

base::TensorType DenseArray::type(std::string_view label) const {
  nb::object dtype = object.attr("dtype");
  nb::str name(nb::object(dtype.attr("name")));
  auto row = std::ranges::find(elementTypes, name.c_str(), &ElementInfo::numpy);
  if (row == elementTypes.end())
    base::fail(label, ": expected an array of numbers, given one of dtype ",
               nb::str(dtype).c_str());
  std::span shape = shapeOf(object);
  return {static_cast<ElementType>(row - elementTypes.begin()), {shape.begin(), shape.end()}};
}

bool DenseArray::matches(const base::TensorType &expected) const {
  return PyArray_DESCR(raw(object))->type_num == descriptor(expected.element)->type_num &&
         std::ranges::equal(shapeOf(object), expected.shape);
}

std::byte *DenseArray::data() const { return static_cast<std::byte *>(PyArray_DATA(raw(object))); }

size_t DenseArray::bytes() const { return PyArray_NBYTES(raw(object)); }

bool DenseArray::isWritable() const { return PyArray_ISWRITEABLE(raw(object)); }

bool DenseArray::overlaps(const DenseArray &other) const {
  return data() < other.data() + other.bytes() && other.data() < data() + bytes();
}

DenseArray DenseArray::copy() const {
  return DenseArray(own(PyArray_NewCopy(raw(object), NPY_CORDER)));
}

DenseArray DenseArray::view(const base::TensorType &type) const {
  return DenseArray(arrayOver(type, data(), object));
}

} // namespace tenon::python
