// The tuned linear algebra works on views of f64 or complex<f64>. It is LAPACK's algorithms, cut so
// that most of the work is products. Each sum has a fixed order, whichever thread computes it.
#pragma once

#include "base/Elements.h"
#include "runtime/Base.h"

namespace tenon::runtime::tuned {

using Index = int64_t;

template <class T>
inline constexpr bool isComplex = std::same_as<T, Complex>;

inline double conjugate(double x) { return x; }
inline Complex conjugate(Complex z) { return std::conj(z); }

/// Either the elements of a column are adjacent, or those of a row.
template <class T>
struct View {
  static View rowMajor(T *data, Index rows, Index columns) {
    return {data, rows, columns, columns, 1};
  }

  /// As it is stored, whatever `isConjugated` says.
  T &operator()(Index row, Index column) const {
    return data[row * rowStride + column * columnStride];
  }
  T value(Index row, Index column) const {
    return isConjugated ? conjugate((*this)(row, column)) : (*this)(row, column);
  }

  View block(Index row, Index column, Index height, Index width) const {
    T *corner = data + row * rowStride + column * columnStride;
    return {corner, height, width, rowStride, columnStride, isConjugated};
  }
  /// All from this row and this column on.
  View from(Index row, Index column) const {
    return block(row, column, rows - row, columns - column);
  }
  View someRows(Index first, Index count) const { return block(first, 0, count, columns); }
  View someColumns(Index first, Index count) const { return block(0, first, rows, count); }
  View column(Index number) const { return someColumns(number, 1); }

  View transposed() const { return {data, columns, rows, columnStride, rowStride, isConjugated}; }
  View adjoint() const { return {data, columns, rows, columnStride, rowStride, !isConjugated}; }

  T *data;
  Index rows, columns;
  Index rowStride, columnStride;
  /// Only a view that is read may be.
  bool isConjugated = false;
};

/// Column-major, and at first without values.
template <class T>
class Matrix : public View<T> {
public:
  Matrix(Index rows, Index columns)
      : View<T>{nullptr, rows, columns, 1, strideFor(rows)},
        memory(Buffer::recycle(this->columnStride * columns * sizeof(T))) {
    this->data = reinterpret_cast<T *>(memory.data());
  }

  static Matrix zeros(Index rows, Index columns) {
    Matrix matrix(rows, columns);
    std::fill_n(matrix.data, matrix.columnStride * columns, T());
    return matrix;
  }

  static Matrix identity(Index rows, Index columns) {
    Matrix matrix = zeros(rows, columns);
    for (Index i = 0; i < std::min(rows, columns); ++i)
      matrix(i, i) = 1;
    return matrix;
  }

private:
  /// An odd number of cache lines, so that the columns spread over all of the cache's sets.
  static Index strideFor(Index rows) {
    constexpr Index perLine = 64 / sizeof(T);
    return ((rows + perLine - 1) / perLine | 1) * perLine;
  }

  Buffer memory;
};

constexpr Index ceilDiv(Index count, Index step) { return (count + step - 1) / step; }

} // namespace tenon::runtime::tuned
