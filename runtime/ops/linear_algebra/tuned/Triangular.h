// Triangular systems, and the two factorisations that give them. Each cuts its matrix in halves
// until it is narrow, which leaves nearly all of the work to products.
#pragma once

#include "runtime/ops/linear_algebra/tuned/Products.h"

namespace tenon::runtime::tuned {

template <class T>
struct Triangular : Products<T> {
  /// Overwrites column-major `b` by the solution of `x * upper = b`.
  static void solveFromRight(View<T> b, View<T> upper, bool hasUnitDiagonal);

  /// Overwrites the lower triangle of column-major `a` by its factor, and may change the rest.
  /// Gives the first step, from 1, whose pivot is not positive; or 0.
  static Index cholesky(View<T> a);

  /// Overwrites row-major `a` by both factors, and gives each step's row in `pivots`.
  static void lu(View<T> a, int32_t *pivots);
};

} // namespace tenon::runtime::tuned
