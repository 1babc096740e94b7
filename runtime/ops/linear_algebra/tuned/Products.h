// The loops that the factorisations spend their time in, which BLAS would otherwise provide.
#pragma once

#include "runtime/ops/linear_algebra/tuned/Matrix.h"

namespace tenon::runtime::tuned {

template <class T>
struct Products {
  /// `c += sign * a * b`. With `needsOnlyLower`, what lies above the diagonal of `c`, which must be
  /// column-major, may or may not change.
  static void addProduct(View<T> c, double sign, View<T> a, View<T> b, bool needsOnlyLower = false);

  /// Divides a column of adjacent elements.
  static void divide(View<T> column, T divisor);

  static void copy(View<T> to, View<T> from);

  /// Column-major.
  static Matrix<T> copyOf(View<T> from) {
    Matrix<T> to(from.rows, from.columns);
    copy(to, from);
    return to;
  }
};

} // namespace tenon::runtime::tuned
