// The loops that the factorisations spend their time in, which BLAS would otherwise provide.
#pragma once

#include "runtime/ops/Arithmetic.h"
#include "runtime/ops/linear_algebra/tuned/Matrix.h"

namespace tenon::runtime::tuned {

/// Each takes the few elements of a small matrix one by one. Vectors would be mostly masked, and a
/// load waits long for a masked store.
template <class T>
struct Products {
  /// `c += sign * a * b`. With `needsOnlyLower`, what lies above the diagonal of `c`, which must be
  /// column-major, may or may not change.
  [[gnu::always_inline]] static void addProduct(View<T> c, double sign, View<T> a, View<T> b,
                                                bool needsOnlyLower = false) {
    if (c.rows * c.columns * a.columns > fewProducts)
      return addLargeProduct(c, sign, a, b, needsOnlyLower);
    for (Index j = 0; j < c.columns; ++j)
      for (Index i = 0; i < c.rows; ++i) {
        T sum = 0;
        for (Index k = 0; k < a.columns; ++k)
          sum += multiply(a.value(i, k), b.value(k, j));
        c(i, j) += sign * sum;
      }
  }

  /// Divides a column of adjacent elements.
  [[gnu::always_inline]] static void divide(View<T> column, T divisor) {
    if (column.rows > fewRows || std::imag(divisor) != 0)
      return divideLong(column, divisor);
    for (Index i = 0; i < column.rows; ++i)
      column.data[i] /= std::real(divisor);
  }

  [[gnu::always_inline]] static void copy(View<T> to, View<T> from) {
    if (to.rows * to.columns > fewRows * fewRows)
      return copyLarge(to, from);
    for (Index j = 0; j < to.columns; ++j)
      for (Index i = 0; i < to.rows; ++i)
        to(i, j) = from.value(i, j);
  }

  /// Column-major.
  static Matrix<T> copyOf(View<T> from) {
    Matrix<T> to(from.rows, from.columns);
    copy(to, from);
    return to;
  }

private:
  static constexpr Index fewRows = 12, fewProducts = 48;

  static void addLargeProduct(View<T> c, double sign, View<T> a, View<T> b, bool needsOnlyLower);
  static void divideLong(View<T> column, T divisor);
  static void copyLarge(View<T> to, View<T> from);
};

} // namespace tenon::runtime::tuned
