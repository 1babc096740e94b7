// Reductions by reflectors `I - scale v v*`. As in LAPACK, `v` begins with a 1, and the rest of it
// is stored in the elements that it has made zero. All matrices are column-major.
#pragma once

#include "runtime/ops/linear_algebra/tuned/Products.h"

namespace tenon::runtime::tuned {

/// A real matrix with a diagonal, and the one beside it.
struct Diagonals {
  std::vector<double> main, beside;
};

template <class T>
struct Householder {
  /// Overwrites `a` by R and the reflectors, whose product is Q.
  static void qr(View<T> a, T *scales);

  /// Overwrites `c` by `Q c` or `Q* c`. Each column of `vectors` is a reflector.
  static void multiplyByQ(View<T> vectors, const T *scales, View<T> c, bool isAdjoint);

  /// `a = Q t Q*` for a Hermitian matrix, of which both triangles are given. The reflectors begin
  /// in row 1 of `a`.
  static Diagonals tridiagonalize(View<T> a, T *scales);

  /// `a = Q b P*` for a square matrix and an upper bidiagonal `b`. The reflectors of Q are left in
  /// `a`, and those of P begin in row 1 of `right`, which has the same size.
  static Diagonals bidiagonalize(View<T> a, T *scales, View<T> right, T *rightScales);
};

} // namespace tenon::runtime::tuned
