#include "runtime/ops/linear_algebra/tuned/Householder.h"

#include "runtime/host/ThreadPool.h"

namespace tenon::runtime::tuned {
namespace {

/// So many reflectors are applied as one. In a QR, they are found in smaller blocks of their own.
constexpr Index wideBlock = 48, narrowBlock = 8;

template <class T>
void addProduct(View<T> c, double sign, View<T> a, View<T> b) {
  Products<T>::addProduct(c, sign, a, b);
}

template <class T>
Matrix<T> product(View<T> a, View<T> b) {
  Matrix<T> c = Matrix<T>::zeros(a.rows, b.columns);
  addProduct(c, 1, a, b);
  return c;
}

template <class T>
View<T> asMatrix(T &element) {
  return {&element, 1, 1, 1, 1};
}

template <class T>
T dot(View<T> x, View<T> y) {
  T sum = 0;
  addProduct(asMatrix(sum), 1, x.adjoint(), y);
  return sum;
}

template <class T>
void scaleBy(View<T> column, T factor) {
  for (Index i = 0; i < column.rows; ++i)
    column.data[i] = multiply(column.data[i], factor);
}

template <class T>
double lengthOf(View<T> column) {
  double square = std::real(dot(column, column));
  if (square > 1e-280 && square < 1e280)
    return std::sqrt(square);
  // A long double has a far wider range.
  long double sum = 0;
  for (Index i = 0; i < column.rows; ++i)
    sum += std::norm(std::complex<long double>(column.data[i]));
  return double(std::sqrt(sum));
}

/// Finds the reflector whose adjoint makes `column` real in its first row and zero below, and gives
/// its scale. The column then holds that real number and the rest of the reflector.
template <class T>
T reflect(View<T> column) {
  T head = column.data[0];
  double rest = lengthOf(column.from(1, 0));
  if (rest == 0 && std::imag(head) == 0)
    return 0;
  double image = -std::copysign(std::hypot(std::abs(head), rest), std::real(head));
  column.data[0] = image;
  Products<T>::divide(column.from(1, 0), head - image);
  return (image - head) / image;
}

/// The reflectors' vectors in full, with their ones and zeros.
template <class T>
Matrix<T> wholeVectors(View<T> stored) {
  Matrix<T> vectors = Products<T>::copyOf(stored);
  for (Index j = 0; j < vectors.columns; ++j)
    for (Index i = 0; i <= j; ++i)
      vectors(i, j) = i == j ? 1 : 0;
  return vectors;
}

/// The product of a few reflectors is `I - V t V*`, where `t` is upper triangular.
template <class T>
void applyBlock(View<T> stored, const T *scales, View<T> c, bool isAdjoint) {
  if (c.columns == 0)
    return;
  Matrix<T> vectors = wholeVectors(stored);
  Matrix<T> overlaps = product(vectors.adjoint(), vectors);
  Matrix<T> t = Matrix<T>::zeros(vectors.columns, vectors.columns);
  for (Index j = 0; j < t.columns; ++j) {
    addProduct(t.block(0, j, j, 1), -1, t.block(0, 0, j, j), overlaps.block(0, j, j, 1));
    scaleBy(t.block(0, j, j, 1), scales[j]);
    t(j, j) = scales[j];
  }
  // Every task multiplies by it, and a column-major left side is the quicker to pack.
  Matrix<T> adjoints = product(isAdjoint ? t.adjoint() : t, vectors.adjoint());

  // A task keeps its columns in its cache for both products.
  constexpr Index taskColumns = 48;
  forEachTask(ceilDiv(c.columns, taskColumns), [&](Index task) {
    Index first = task * taskColumns;
    View<T> own = c.someColumns(first, std::min(taskColumns, c.columns - first));
    addProduct(own, -1, vectors, product(adjoints, own));
  });
}

template <class T>
void factorByColumns(View<T> a, T *scales) {
  Matrix<T> weights(a.columns, 1);
  for (Index j = 0; j < std::min(a.rows, a.columns); ++j) {
    View<T> vector = a.from(j, j).column(0), later = a.from(j, j + 1);
    scales[j] = reflect(vector);
    if (scales[j] == T())
      continue;
    T image = std::exchange(a(j, j), 1);
    View<T> own = weights.someRows(0, later.columns);
    std::fill_n(own.data, own.rows, T());
    addProduct(own, 1, later.adjoint(), vector);
    for (Index k = 0; k < later.columns; ++k) {
      T factor = conjugate(own.data[k] * scales[j]);
      addProduct(later.column(k), -1, vector, asMatrix(factor));
    }
    a(j, j) = image;
  }
}

template <class T>
void factorInBlocks(View<T> a, T *scales, Index width) {
  Index steps = std::min(a.rows, a.columns);
  if (a.columns <= 2 * narrowBlock)
    return factorByColumns(a, scales);
  for (Index first = 0; first < steps; first += width) {
    Index count = std::min(width, steps - first);
    View<T> panel = a.from(first, first).someColumns(0, count);
    factorInBlocks(panel, scales + first, narrowBlock);
    applyBlock(panel, scales + first, a.from(first, first + count), /*isAdjoint=*/true);
  }
}

/// A square matrix that is `stored - x y*`. A reduction from both sides has to read all of it at
/// each step. Putting the updates off spares it writing all of it too.
template <class T>
class Deferred {
public:
  explicit Deferred(View<T> stored)
      : stored(stored), x(stored.rows, capacity), y(stored.rows, capacity), weights(capacity, 1) {}

  /// Brings a column up to date where it is stored, from `row` on. It is then no part of the
  /// matrix.
  View<T> takeColumn(Index row, Index column) {
    View<T> values = stored.from(row, column).column(0);
    addProduct(values, -1, pending(x, row), pending(y, column).someRows(0, 1).adjoint());
    return values;
  }

  /// The adjoint of a row, from `column` on.
  void readRow(Index row, Index column, View<T> values) {
    Products<T>::copy(values, stored.from(row, column).someRows(0, 1).adjoint());
    addProduct(values, -1, pending(y, column), pending(x, row).someRows(0, 1).adjoint());
  }

  /// The block from `row` and `column` on, times `vector`.
  Matrix<T> times(Index row, Index column, View<T> vector) {
    return multiplied(stored.from(row, column), pending(x, row), pending(y, column), vector);
  }

  Matrix<T> adjointTimes(Index row, Index column, View<T> vector) {
    return multiplied(stored.from(row, column).adjoint(), pending(y, column), pending(x, row),
                      vector);
  }

  /// Subtracts `left right*` from the block at the bottom right that has its size. Nothing outside
  /// that block is read again.
  void subtract(View<T> left, View<T> right) {
    Index row = stored.rows - left.rows, column = stored.rows - right.rows;
    std::copy_n(left.data, left.rows, &x(row, count));
    std::copy_n(right.data, right.rows, &y(column, count));
    if (++count < capacity)
      return;
    addProduct(stored.from(row, column), -1, pending(x, row), pending(y, column).adjoint());
    count = 0;
  }

private:
  static constexpr Index capacity = 24;

  View<T> pending(View<T> side, Index first) const {
    return side.block(first, 0, side.rows - first, count);
  }

  Matrix<T> multiplied(View<T> block, View<T> left, View<T> right, View<T> vector) {
    Matrix<T> result = product(block, vector);
    View<T> own = weights.someRows(0, count);
    std::fill_n(own.data, count, T());
    addProduct(own, 1, right.adjoint(), vector);
    addProduct(result, -1, left, own);
    return result;
  }

  View<T> stored;
  Matrix<T> x, y, weights;
  Index count = 0;
};

/// As `reflect`, but the column is left as the whole vector, and its image goes to `images`.
template <class T>
T reflectInto(std::vector<double> &images, View<T> column) {
  T scale = reflect(column);
  images.push_back(std::real(std::exchange(column.data[0], 1)));
  return scale;
}

} // namespace

template <class T>
void Householder<T>::qr(View<T> a, T *scales) {
  factorInBlocks(a, scales, wideBlock);
}

template <class T>
void Householder<T>::multiplyByQ(View<T> vectors, const T *scales, View<T> c, bool isAdjoint) {
  // Q is often formed from the identity, whose first columns the last blocks leave alone.
  Index triangular = 0;
  auto endsInZeros = [&](Index j) {
    return std::all_of(&c(j + 1, j), &c(0, j) + c.rows, [](T x) { return x == T(); });
  };
  while (!isAdjoint && triangular < std::min(c.rows, c.columns) && endsInZeros(triangular))
    ++triangular;

  Index blocks = ceilDiv(vectors.columns, wideBlock);
  for (Index step = 0; step < blocks; ++step) {
    Index first = (isAdjoint ? step : blocks - 1 - step) * wideBlock;
    Index count = std::min(wideBlock, vectors.columns - first);
    applyBlock(vectors.from(first, first).someColumns(0, count), scales + first,
               c.from(first, std::min(first, triangular)), isAdjoint);
  }
}

template <class T>
Diagonals Householder<T>::tridiagonalize(View<T> a, T *scales) {
  Diagonals result;
  Deferred<T> rest(a);
  for (Index j = 0; j < a.rows; ++j) {
    View<T> column = rest.takeColumn(j, j), v = column.from(1, 0);
    result.main.push_back(std::real(column.data[0]));
    if (v.rows == 0)
      break;
    scales[j] = reflectInto(result.beside, v);
    // Reflecting both sides subtracts v w* + w v*.
    Matrix<T> w = rest.adjointTimes(j + 1, j + 1, v);
    scaleBy(w, scales[j]);
    T shift = scales[j] * dot(w, v) / 2.0;
    addProduct(w, -1, v, asMatrix(shift));
    rest.subtract(v, w);
    rest.subtract(w, v);
  }
  return result;
}

template <class T>
Diagonals Householder<T>::bidiagonalize(View<T> a, T *scales, View<T> right, T *rightScales) {
  Diagonals result;
  Deferred<T> rest(a);
  for (Index j = 0; j < a.rows; ++j) {
    View<T> u = rest.takeColumn(j, j);
    scales[j] = reflectInto(result.main, u);
    if (u.rows == 1)
      break;
    Matrix<T> fromLeft = rest.adjointTimes(j, j + 1, u);
    scaleBy(fromLeft, scales[j]);
    rest.subtract(u, fromLeft);

    View<T> v = right.from(j + 1, j).column(0);
    rest.readRow(j, j + 1, v);
    rightScales[j] = reflectInto(result.beside, v);
    Matrix<T> fromRight = rest.times(j + 1, j + 1, v);
    scaleBy(fromRight, rightScales[j]);
    rest.subtract(fromRight, v);
  }
  return result;
}

template struct Householder<double>;
template struct Householder<Complex>;

} // namespace tenon::runtime::tuned
