// The operations on wide values that more than one family of ops needs.
#pragma once

#include "base/Elements.h"
#include "runtime/Base.h"

#include <cmath>

namespace tenon::runtime {

template <class T>
concept Integer = std::integral<T>;

template <class... Cases>
struct Overloads : Cases... {
  using Cases::operator()...;
};

// Integers wrap, so they are added and multiplied as unsigned.
inline constexpr Overloads add{[]<Integer T>(T x, T y) { return T(uint64_t(x) + y); },
                               []<class T>(T x, T y) { return x + y; }};

inline constexpr Overloads subtract{[]<Integer T>(T x, T y) { return T(uint64_t(x) - y); },
                                    []<class T>(T x, T y) { return x - y; }};

inline constexpr Overloads multiply{[]<Integer T>(T x, T y) { return T(uint64_t(x) * y); },
                                    []<std::floating_point T>(T x, T y) { return x * y; },
                                    // The plain formula: std::complex would turn some NaNs to inf.
                                    []<class T>(std::complex<T> x, std::complex<T> y) {
                                      return std::complex<T>(
                                          x.real() * y.real() - x.imag() * y.imag(),
                                          x.real() * y.imag() + x.imag() * y.real());
                                    }};

/// A sum of so few terms gains little from a wider accumulator. In f32 it is rounded at each step,
/// as the specifications' pseudocode and the kernels do, so that they all agree to the bit.
constexpr bool roundsEachStep(ElementType type, int64_t terms) {
  return terms <= 16 && (type == ElementType::F32 || type == ElementType::C64);
}

inline constexpr Overloads toSingle{[](double x) { return float(x); },
                                    [](Complex x) { return std::complex<float>(x); },
                                    []<Integer T>(T x) { return x; }};

inline constexpr Overloads less{[](Complex x, Complex y) {
                                  return x.real() == y.real() ? x.imag() < y.imag()
                                                              : x.real() < y.real();
                                },
                                []<class T>(T x, T y) { return x < y; }};

/// The greater value, or the lesser. A NaN wins, and -0 is less than +0.
template <bool greater>
inline constexpr auto extreme = []<class T>(T x, T y) {
  if (x != x || y != y)    // NOLINT(misc-redundant-expression): true for a NaN in any wide type.
    return x != x ? x : y; // NOLINT(misc-redundant-expression)
  if constexpr (std::same_as<T, double>)
    if (x == y)
      return std::signbit(x) == greater ? y : x;
  return less(x, y) == greater ? y : x;
};
inline constexpr auto maximum = extreme<true>;
inline constexpr auto minimum = extreme<false>;

} // namespace tenon::runtime
