#include "runtime/ops/linear_algebra/tuned/Triangular.h"

#include "runtime/host/ThreadPool.h"

namespace tenon::runtime::tuned {
namespace {

/// Up to this many columns are taken one at a time.
constexpr Index narrow = 16;

/// A multiple of `narrow`, so that most products have whole tiles.
Index firstHalf(Index columns) { return ceilDiv(columns / 2, narrow) * narrow; }

template <class T>
void solveInHalves(View<T> b, View<T> upper, bool hasUnitDiagonal) {
  if (b.columns <= narrow) {
    for (Index j = 0; j < b.columns; ++j) {
      Products<T>::addProduct(b.column(j), -1, b.someColumns(0, j), upper.block(0, j, j, 1));
      if (!hasUnitDiagonal)
        Products<T>::divide(b.column(j), upper.value(j, j));
    }
    return;
  }
  Index half = firstHalf(b.columns);
  View<T> left = b.someColumns(0, half), right = b.from(0, half);
  solveInHalves(left, upper, hasUnitDiagonal);
  Products<T>::addProduct(right, -1, left, upper.block(0, half, half, right.columns));
  solveInHalves(right, upper.from(half, half), hasUnitDiagonal);
}

/// How LAPACK compares pivots.
template <class T>
double pivotSize(T value) {
  return std::abs(std::real(value)) + std::abs(std::imag(value));
}

template <class T>
void swapRows(View<T> a, Index first, Index second) {
  if (first == second)
    return;
  if (a.columnStride == 1)
    std::swap_ranges(&a(first, 0), &a(first, 0) + a.columns, &a(second, 0));
  else
    for (Index j = 0; j < a.columns; ++j)
      std::swap(a(first, j), a(second, j));
}

/// For a few columns, column-major, from the left. The pivots count from the panel's first row.
template <class T>
void factorPanel(View<T> panel, int32_t *pivots) {
  for (Index j = 0; j < panel.columns; ++j) {
    for (Index i = 1; i < j; ++i)
      for (Index k = 0; k < i; ++k)
        panel(i, j) -= panel(i, k) * panel(k, j);
    Index height = panel.rows - j;
    View<T> column = panel.block(j, j, height, 1);
    Products<T>::addProduct(column, -1, panel.block(j, 0, height, j), panel.block(0, j, j, 1));

    Index best = 0;
    double largest = pivotSize(column.data[0]);
    for (Index i = 1; i < height; ++i)
      if (double size = pivotSize(column.data[i]); size > largest) [[unlikely]] {
        best = i;
        largest = size;
      }
    pivots[j] = int32_t(j + best);
    swapRows(panel, j, j + best);
    if (panel(j, j) != T())
      Products<T>::divide(column.from(1, 0), panel(j, j));
  }
}

/// Completes the rows `[first, first + count)` of U in the next `width` columns, and eliminates
/// below them.
template <class T>
void eliminate(View<T> a, Index first, Index count, Index width) {
  Index next = first + count;
  View<T> upper = a.block(first, next, count, width);
  Triangular<T>::solveFromRight(upper.transposed(), a.from(first, first).transposed(), true);
  Products<T>::addProduct(a.block(next, next, a.rows - next, width), -1,
                          a.block(next, first, a.rows - next, count), upper);
}

/// Factors the columns `[first, first + count)`, and swaps whole rows.
template <class T>
void factorColumns(View<T> a, Index first, Index count, int32_t *pivots) {
  if (count > narrow) {
    Index half = firstHalf(count);
    factorColumns(a, first, half, pivots);
    eliminate(a, first, half, count - half);
    factorColumns(a, first + half, count - half, pivots);
    return;
  }
  View<T> inPlace = a.block(first, first, a.rows - first, count);
  Matrix<T> panel = Products<T>::copyOf(inPlace);
  factorPanel(panel, pivots + first);
  for (Index j = first; j < first + count; ++j) {
    pivots[j] += int32_t(first);
    swapRows(a, j, pivots[j]);
  }
  Products<T>::copy(inPlace, panel);
}

} // namespace

template <class T>
void Triangular<T>::solveFromRight(View<T> b, View<T> upper, bool hasUnitDiagonal) {
  // The rows are systems of their own. A task takes two tiles of them, if that is enough work.
  constexpr Index taskRows = 48, leastShared = 1 << 16;
  if (b.rows * b.columns * b.columns < leastShared)
    return solveInHalves(b, upper, hasUnitDiagonal);
  forEachTask(ceilDiv(b.rows, taskRows), [&](Index task) {
    Index first = task * taskRows;
    solveInHalves(b.someRows(first, std::min(taskRows, b.rows - first)), upper, hasUnitDiagonal);
  });
}

template <class T>
Index Triangular<T>::cholesky(View<T> a) {
  if (a.columns <= narrow) {
    for (Index j = 0; j < a.columns; ++j) {
      View<T> column = a.block(j, j, a.rows - j, 1), known = a.block(j, 0, a.rows - j, j);
      Products<T>::addProduct(column, -1, known, known.someRows(0, 1).adjoint());
      double square = std::real(a(j, j));
      if (!(square > 0))
        return j + 1;
      a(j, j) = std::sqrt(square);
      Products<T>::divide(column.from(1, 0), a(j, j));
    }
    return 0;
  }
  Index half = firstHalf(a.columns);
  View<T> corner = a.block(0, 0, half, half), below = a.block(half, 0, a.rows - half, half);
  if (Index failure = cholesky(corner))
    return failure;
  solveFromRight(below, corner.adjoint(), /*hasUnitDiagonal=*/false);
  Products<T>::addProduct(a.from(half, half), -1, below, below.adjoint(), /*needsOnlyLower=*/true);
  Index failure = cholesky(a.from(half, half));
  return failure ? half + failure : 0;
}

template <class T>
void Triangular<T>::lu(View<T> a, int32_t *pivots) {
  Index steps = std::min(a.rows, a.columns);
  factorColumns(a, 0, steps, pivots);
  if (a.columns > steps)
    eliminate(a, 0, steps, a.columns - steps);
}

template struct Triangular<double>;
template struct Triangular<Complex>;

} // namespace tenon::runtime::tuned
