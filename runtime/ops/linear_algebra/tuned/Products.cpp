// A column of complex numbers is a column of twice as many reals. Its product with `x + iy` is `x`
// times itself plus `y` times itself turned by a right angle, so the same loops serve both types.
#include "runtime/ops/linear_algebra/tuned/Products.h"

#include "runtime/host/ThreadPool.h"
#include "runtime/ops/linear_algebra/tuned/Vectors.h"

#pragma clang fp contract(fast)

namespace tenon::runtime::tuned {
namespace {

/// The reals in an element.
template <class T>
constexpr Index parts = isComplex<T> ? 2 : 1;

/// A tile of sums is up to this many vectors high. The left side is packed for one tile of rows and
/// `blockDepth` reals of the sum at a time, which then fit the first level of the cache.
constexpr int tileVectors = 3;
constexpr Index blockDepth = 128;
/// The rows and the columns of one task, which every tile divides.
constexpr Index taskSide = 96;
/// Fewer multiply-adds or copied elements than these do not pay for another thread.
constexpr Index leastSharedProducts = 1 << 18, leastSharedElements = 1 << 15;

TENON_VECTOR_CODE_BEGIN

template <class T>
double *reals(T *elements) {
  return reinterpret_cast<double *>(elements);
}

/// `c += sign * a * b` for column-major `c`.
template <class Simd, class T>
class MatrixProduct {
public:
  MatrixProduct(View<T> c, double sign, View<T> a, View<T> b) : c(c), a(a), b(b), sign(sign) {}

  void run() {
    for (Index step = 0; step < a.columns; step += blockDepth / parts<T>) {
      Index depth = std::min(blockDepth / parts<T>, a.columns - step);
      for (Index row = 0; row < c.rows; row += tileRows) {
        Index height = std::min(tileRows, c.rows - row);
        pack(a.block(row, step, height, depth));
        Index vectors = ceilDiv(height * parts<T>, lanes);
        View<T> sums = c.someRows(row, height), factors = b.someRows(step, depth);
        if (vectors == 1)
          addTiles<1>(sums, factors);
        else if (vectors == 2)
          addTiles<2>(sums, factors);
        else
          addTiles<tileVectors>(sums, factors);
      }
    }
  }

private:
  using Vector = Simd::Vector;
  static constexpr int lanes = Simd::lanes, tileColumns = Simd::registers / 4;
  static constexpr Index tileRows = tileVectors * lanes / parts<T>;

  /// One vector of a column of the left side, with all signs applied.
  void put(Index column, Index vector, Vector value) {
    value *= sign;
    if constexpr (isComplex<T>) {
      value = a.isConjugated ? Simd::conjugate(value) : value;
      packed[2 * column + 1][vector] = Simd::timesI(b.isConjugated ? -value : value);
    }
    packed[parts<T> * column][vector] = value;
  }

  void pack(View<T> block) {
    constexpr Index perVector = lanes / parts<T>;
    for (Index row = 0; row < block.rows; row += perVector) {
      Index column = 0, count = std::min(perVector, block.rows - row);
      if (block.rowStride == 1)
        for (; column < block.columns; ++column)
          put(column, row / perVector, Simd::load(reals(&block(row, column)), count * parts<T>));
      if constexpr (!isComplex<T>)
        for (; column + lanes <= block.columns; column += lanes)
          packSquare(block.block(row, column, count, lanes), column, row / lanes);
      for (; column < block.columns; ++column) {
        Vector value = 0;
#pragma unroll
        for (int lane = 0; lane < lanes; ++lane)
          value[lane] =
              reals(&block(row + std::min(lane / parts<T>, count - 1), column))[lane % parts<T>];
        put(column, row / perVector, value);
      }
    }
  }

  void packSquare(View<T> square, Index column, Index vector) {
    std::array<Vector, lanes> lines;
#pragma unroll
    for (Index i = 0; i < lanes; ++i)
      lines[i] = Simd::load(&square(std::min(i, square.rows - 1), 0));
    Simd::transpose(lines);
#pragma unroll
    for (Index i = 0; i < lanes; ++i)
      put(column + i, vector, lines[i]);
  }

  template <int vectors>
  void addTiles(View<T> sums, View<T> factors) {
    for (Index column = 0; column < sums.columns; column += tileColumns) {
      Index width = std::min<Index>(tileColumns, sums.columns - column);
      addTile<vectors>(sums.someColumns(column, width), factors.someColumns(column, width));
    }
  }

  /// The right side is read where it lies. Past its last column, that one is repeated.
  template <int vectors>
  void addTile(View<T> tile, View<T> factors) {
    Vector sums[tileColumns][vectors] = {};
    const double *columns[tileColumns];
#pragma unroll
    for (Index j = 0; j < tileColumns; ++j)
      columns[j] = reals(&factors(0, std::min(j, tile.columns - 1)));
    for (Index step = 0; step < factors.rows; ++step)
#pragma unroll
      for (Index part = 0; part < parts<T>; ++part)
#pragma unroll
        for (Index j = 0; j < tileColumns; ++j)
#pragma unroll
          for (Index i = 0; i < vectors; ++i)
            sums[j][i] += packed[step * parts<T> + part][i] *
                          columns[j][step * factors.rowStride * parts<T> + part];

    Index last = tile.rows * parts<T> - (vectors - 1) * Index{lanes};
#pragma unroll
    for (Index j = 0; j < tileColumns; ++j)
#pragma unroll
      for (Index i = 0; i < vectors; ++i)
        if (j < tile.columns) {
          double *at = reals(&tile(0, j)) + i * lanes;
          Index count = i + 1 < vectors ? lanes : last;
          Simd::store(at, Simd::load(at, count) + sums[j][i], count);
        }
  }

  View<T> c, a, b;
  double sign;
  Vector packed[blockDepth][tileVectors];
};

/// Calls `body(start, count)` for each vector of so many reals.
template <class Simd, class Body>
void forEachVector(Index length, const Body &body) {
  Index start = 0;
  for (; start + Simd::lanes <= length; start += Simd::lanes)
    body(start, Simd::lanes);
  if (start < length)
    body(start, length - start);
}

/// `y += sign * a * x` for column-major `a`, `width` columns at a time while there are so many.
template <class Simd, int width, class T>
void addColumns(View<T> y, double sign, View<T> a, View<T> x) {
  Index column = 0;
  for (; column + width <= a.columns; column += width) {
    T factors[width];
#pragma unroll
    for (Index j = 0; j < width; ++j)
      factors[j] = sign * x.value(column + j, 0);
    forEachVector<Simd>(a.rows * parts<T>, [&](Index start, Index count) {
      auto sum = Simd::load(reals(y.data) + start, count);
#pragma unroll
      for (Index j = 0; j < width; ++j) {
        auto value = Simd::load(reals(&a(0, column + j)) + start, count);
        if constexpr (isComplex<T>) {
          value = a.isConjugated ? Simd::conjugate(value) : value;
          sum += Simd::timesI(value) * factors[j].imag();
        }
        sum += value * std::real(factors[j]);
      }
      Simd::store(reals(y.data) + start, sum, count);
    });
  }
  if constexpr (width > 1)
    addColumns<Simd, width / 2>(y, sign, a.from(0, column), x.from(column, 0));
}

/// The same for row-major `a`. The elements of `x` are adjacent.
template <class Simd, int height, class T>
void addRows(View<T> y, double sign, View<T> a, View<T> x) {
  Index row = 0;
  for (; row + height <= a.rows; row += height) {
    // The parts of conj(a) x, or of its conjugate.
    typename Simd::Vector straight[height] = {}, crossed[height] = {};
    forEachVector<Simd>(a.columns * parts<T>, [&](Index start, Index count) {
      auto factor = Simd::load(reals(x.data) + start, count);
      if (isComplex<T> && a.isConjugated == x.isConjugated)
        factor = Simd::conjugate(factor);
#pragma unroll
      for (Index i = 0; i < height; ++i) {
        auto value = Simd::load(reals(&a(row + i, 0)) + start, count);
        straight[i] += value * factor;
        crossed[i] += value * Simd::timesI(factor);
      }
    });
#pragma unroll
    for (Index i = 0; i < height; ++i) {
      T sum = Simd::sum(straight[i]);
      if constexpr (isComplex<T>)
        sum.imag(Simd::sum(a.isConjugated ? -crossed[i] : crossed[i]));
      y(row + i, 0) += sign * sum;
    }
  }
  if constexpr (height > 1)
    addRows<Simd, height / 2>(y.from(row, 0), sign, a.from(row, 0), x);
}

/// From row-major to column-major.
template <class Simd>
void copyTransposed(View<double> to, View<double> from) {
  constexpr Index lanes = Simd::lanes;
  for (Index column = 0; column < to.columns; column += lanes)
    for (Index row = 0; row < to.rows; row += lanes) {
      std::array<typename Simd::Vector, lanes> lines;
#pragma unroll
      for (Index i = 0; i < lanes; ++i)
        lines[i] = Simd::load(&from(std::min(row + i, to.rows - 1), column), to.columns - column);
      Simd::transpose(lines);
#pragma unroll
      for (Index i = 0; i < lanes; ++i)
        if (column + i < to.columns)
          Simd::store(&to(row, column + i), lines[i], to.rows - row);
    }
}

// What `withVectors` is given.

template <class T>
auto matrixProduct(View<T> c, double sign, View<T> a, View<T> b) {
  return [=]<class Simd>(Simd) { MatrixProduct<Simd, T>(c, sign, a, b).run(); };
}

template <class T>
auto productByColumns(View<T> y, double sign, View<T> a, View<T> x) {
  return [=]<class Simd>(Simd) { addColumns<Simd, 4>(y, sign, a, x); };
}

template <class T>
auto productByRows(View<T> y, double sign, View<T> a, View<T> x) {
  return [=]<class Simd>(Simd) { addRows<Simd, 4>(y, sign, a, x); };
}

inline auto transposition(View<double> to, View<double> from) {
  return [=]<class Simd>(Simd) { copyTransposed<Simd>(to, from); };
}

template <class T>
auto division(View<T> column, T divisor) {
  return [=]<class Simd>(Simd) {
    // The inverse of a tiny number would overflow.
    double scale = std::norm(divisor) == 0 ? 0x1p200 : 1;
    T inverse = isComplex<T> ? 1.0 / (divisor * scale) : T();
    forEachVector<Simd>(column.rows * parts<T>, [&](Index start, Index count) {
      auto value = Simd::load(reals(column.data) + start, count);
      if (std::imag(divisor) == 0) {
        value /= std::real(divisor);
      } else {
        value *= scale;
        value = value * std::real(inverse) + Simd::timesI(value) * std::imag(inverse);
      }
      Simd::store(reals(column.data) + start, value, count);
    });
  };
}

TENON_VECTOR_CODE_END

/// Calls `body(row, column, height, width)` for squares that cover `rows` x `columns`, each as a
/// task. If that `isWorthSharing` not, one rectangle covers all.
template <class Body>
void forEachSquare(Index rows, Index columns, bool isWorthSharing, const Body &body) {
  if (!isWorthSharing)
    return body(0, 0, rows, columns);
  Index side = rows * columns <= 2 * taskSide * taskSide ? taskSide / 2 : taskSide;
  Index down = ceilDiv(rows, side);
  forEachTask(down * ceilDiv(columns, side), [&](Index task) {
    Index row = task % down * side, column = task / down * side;
    body(row, column, std::min(side, rows - row), std::min(side, columns - column));
  });
}

} // namespace

template <class T>
void Products<T>::addLargeProduct(View<T> c, double sign, View<T> a, View<T> b,
                                  bool needsOnlyLower) {
  bool isOneRow = c.rows == 1 && c.columns > 1;
  if (isOneRow || (c.rowStride != 1 && c.columns > 1))
    return addProduct(c.transposed(), sign, b.transposed(), a.transposed());

  Index work = c.rows * c.columns * a.columns * parts<T> * parts<T>;
  bool byRows = c.columns == 1 && a.columnStride == 1 && b.rowStride == 1;
  bool byColumns = c.columns == 1 && a.rowStride == 1 && c.rowStride == 1;
  if (c.rowStride != 1 && !byRows) {
    Matrix<T> adjacent = copyOf(c);
    addProduct(adjacent, sign, a, b);
    return copy(c, adjacent);
  }
  bool isWorthSharing = work >= (c.columns == 1 ? leastSharedElements : leastSharedProducts);
  forEachSquare(c.rows, c.columns, isWorthSharing,
                [&](Index row, Index column, Index height, Index width) {
                  if (needsOnlyLower && column >= row + height)
                    return;
                  View<T> sums = c.block(row, column, height, width);
                  View<T> lhs = a.someRows(row, height), rhs = b.someColumns(column, width);
                  if (byRows)
                    withVectors(productByRows(sums, sign, lhs, rhs));
                  else if (byColumns)
                    withVectors(productByColumns(sums, sign, lhs, rhs));
                  else
                    withVectors(matrixProduct(sums, sign, lhs, rhs));
                });
}

template <class T>
void Products<T>::divideLong(View<T> column, T divisor) {
  withVectors(division(column, divisor));
}

template <class T>
void Products<T>::copyLarge(View<T> to, View<T> from) {
  if (to.rowStride != 1)
    return copyLarge(to.transposed(), from.transposed());
  auto copySquare = [&](Index row, Index column, Index height, Index width) {
    View<T> target = to.block(row, column, height, width);
    View<T> source = from.block(row, column, height, width);
    if constexpr (!isComplex<T>)
      if (source.rowStride != 1 && source.columnStride == 1)
        return withVectors(transposition(target, source));
    for (Index j = 0; j < width; ++j)
      if (source.rowStride == 1 && !source.isConjugated)
        std::copy_n(&source(0, j), height, &target(0, j));
      else
        for (Index i = 0; i < height; ++i)
          target(i, j) = source.value(i, j);
  };
  forEachSquare(to.rows, to.columns, to.rows * to.columns >= leastSharedElements, copySquare);
}

template struct Products<double>;
template struct Products<Complex>;

} // namespace tenon::runtime::tuned
