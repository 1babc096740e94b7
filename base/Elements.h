// The library computes in four wide types; this takes every element type to and from them.
#pragma once

#include "format/ElementType.h"

#include <complex>
#include <concepts>
#include <cstddef>
#include <cstdint>

namespace tenon::base {

using Complex = std::complex<double>;

/// How many elements are widened at a time.
inline constexpr int64_t chunkSize = 256;

/// Room for a chunk of any element type, wide or not.
struct alignas(Complex) Chunk {
  std::byte bytes[chunkSize * sizeof(Complex)];

  template <class T>
  T *as() {
    return reinterpret_cast<T *>(bytes);
  }
};

constexpr bool isIntegral(ElementType type) {
  return !info(type).isFloat() && !info(type).isComplex();
}

constexpr size_t alignmentOf(ElementType type) {
  return info(type).bytes() / (info(type).isComplex() ? 2 : 1);
}

/// Calls `body` with a zero of the type that holds every value of `type`.
template <class Body>
auto withWideType(ElementType type, Body body) {
  switch (info(type).typeClass) {
  case TypeClass::Signed:
    return body(int64_t{});
  case TypeClass::Float:
    return body(double{});
  case TypeClass::Complex:
    return body(Complex{});
  default:
    return body(uint64_t{});
  }
}

/// Fills `to` with elements of the wide type of `type`.
void widen(ElementType type, const void *from, int64_t count, void *to);

/// Converts wide values of any kind to `type`, rounding once.
template <class Wide>
void narrow(const Wide *from, int64_t count, ElementType type, void *to);

/// Converts between any two element types.
void cast(ElementType fromType, const void *from, int64_t count, ElementType toType, void *to);

/// One element. `Wide` is the wide type of `type`, or either one for an integer.
template <class Wide>
Wide load(ElementType type, const void *from) {
  Wide value;
  widen(type, from, 1, &value);
  return value;
}

/// The least and the greatest value of `type`, in its wide type.
template <class Wide>
std::pair<Wide, Wide> rangeOf(ElementType type);

} // namespace tenon::base
