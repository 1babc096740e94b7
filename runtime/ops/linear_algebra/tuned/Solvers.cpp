// The ops that have a tuned solver, each from its row-major operands to its results.
#include "runtime/ops/linear_algebra/Problem.h"
#include "runtime/ops/linear_algebra/tuned/Iterations.h"
#include "runtime/ops/linear_algebra/tuned/Triangular.h"

#include <numeric>

namespace tenon::runtime::tuned {
namespace {

using algebra::Problem;

template <class T>
class Solvers : Products<T> {
  using Products<T>::copy, Products<T>::copyOf;

public:
  static void triangularSolve(Problem p) {
    copy(view(p[2]), view(p[1]));
    Triangular<T>::solveFromRight(view(p[2]).transposed(), view(p[0]).transposed(),
                                  /*hasUnitDiagonal=*/false);
  }

  static void cholesky(Problem p) {
    Matrix<T> a = copyOf(view(p[0]));
    Index failure = Triangular<T>::cholesky(a);
    *p[2].as<int32_t>() = int32_t(failure);
    View<T> factor = view(p[1]);
    copy(factor, a);
    for (Index i = 0; i < a.rows; ++i)
      std::fill_n(&factor(i, i) + 1, a.columns - i - 1, T());
    if (failure)
      std::fill_n(factor.data, a.rows * a.columns, T(1) * T(NAN)); // Both parts of a complex NaN.
  }

  static void lu(Problem p) {
    View<T> a = view(p[1]);
    int32_t *pivots = p[2].as<int32_t>(), *order = p[3].as<int32_t>();
    copy(a, view(p[0]));
    Triangular<T>::lu(a, pivots);
    std::iota(order, order + a.rows, 0);
    int32_t &status = *p[4].as<int32_t>() = 0;
    for (Index i = 0; i < p[2].rows; ++i) {
      std::swap(order[i], order[pivots[i]]);
      if (a(i, i) == T() && status == 0)
        status = int32_t(i + 1);
    }
  }

  static void qr(Problem p) {
    Matrix<T> a = copyOf(view(p[0]));
    Householder<T>::qr(a, p[2].as<T>());
    copy(view(p[1]), a);
  }

  template <bool isAdjoint>
  static void multiplyByQ(Problem p) {
    Index count = std::min({p[0].rows, p[0].columns, p[1].rows});
    Matrix<T> vectors = copyOf(view(p[0]).someColumns(0, count)), c = copyOf(view(p[2]));
    Householder<T>::multiplyByQ(vectors, p[1].as<T>(), c, isAdjoint);
    copy(view(p[3]), c);
  }

  static bool eigh(Problem p) {
    Matrix<T> a = copyOf(view(p[0]));
    Index size = a.rows;
    for (Index j = 0; j < size; ++j)
      for (Index i = 0; i <= j; ++i)
        a(i, j) = i < j ? view(p[0]).adjoint().value(i, j) : T(std::real(a(j, j)));
    std::optional<int> exponent = normalize(a);
    if (!exponent)
      return false;
    std::vector<T> scales(size);
    Diagonals values = Householder<T>::tridiagonalize(a, scales.data());
    Matrix<double> rotations(size, size);
    if (!diagonalizeTridiagonal(values, rotations))
      return false;

    std::vector<Index> order = sorted(size, [&](Index i) { return values.main[i]; });
    for (Index j = 0; j < size; ++j)
      p[2].as<double>()[j] = std::ldexp(values.main[order[j]], *exponent);
    Matrix<T> vectors = arranged(rotations, order, size, size);
    multiplyBelowFirstRow(a, scales, vectors);
    copy(view(p[1]), vectors);
    return true;
  }

  template <bool withVectors>
  static bool svd(Problem p) {
    bool isWide = p[0].rows < p[0].columns;
    Matrix<T> tall = copyOf(isWide ? view(p[0]).adjoint() : view(p[0]));
    std::optional<int> exponent = normalize(tall);
    if (!exponent)
      return false;
    Index size = tall.columns, vectorRows = withVectors ? size : 0;
    std::vector<T> tallScales(size), leftScales(size), rightScales(size);
    Matrix<T> square = tall.rows > size ? triangleOf(tall, tallScales) : tall, right(size, size);
    Diagonals values =
        Householder<T>::bidiagonalize(square, leftScales.data(), right, rightScales.data());
    Matrix<double> leftRotations(vectorRows, size), rightRotations(vectorRows, size);
    if (!diagonalizeBidiagonal(values, leftRotations, rightRotations))
      return false;

    std::vector<Index> order = sorted(size, [&](Index i) { return -std::abs(values.main[i]); });
    for (Index j = 0; j < size; ++j) {
      double value = values.main[order[j]];
      p[withVectors ? 2 : 1].template as<double>()[j] = std::ldexp(std::abs(value), *exponent);
      for (Index i = 0; i < vectorRows && value < 0; ++i)
        rightRotations(i, order[j]) *= -1;
    }
    if (!withVectors)
      return true;
    View<T> uResult = isWide ? view(p[3]).transposed() : view(p[1]);
    View<T> vResult = isWide ? view(p[1]) : view(p[3]).transposed();
    Matrix<T> u = arranged(leftRotations, order, tall.rows, uResult.columns);
    Matrix<T> v = arranged(rightRotations, order, size, vResult.columns);
    View<T> corner = u.block(0, 0, size, std::min(size, u.columns));
    Householder<T>::multiplyByQ(square, leftScales.data(), corner, /*isAdjoint=*/false);
    if (tall.rows > size)
      Householder<T>::multiplyByQ(tall, tallScales.data(), u, /*isAdjoint=*/false);
    multiplyBelowFirstRow(right, rightScales, v);
    // The last result is an adjoint.
    (isWide ? u : v).isConjugated = true;
    copy(uResult, u);
    copy(vResult, v);
    return true;
  }

  /// After a failure the results are zeros, and the status is 1.
  template <bool (*solve)(Problem)>
  static void iterative(Problem p) {
    p.clearResults();
    *p.back().as<int32_t>() = p[0].rows * p[0].columns > 0 && !solve(p);
  }

private:
  static View<T> view(const algebra::Operand &operand) {
    return View<T>::rowMajor(operand.as<T>(), operand.rows, operand.columns);
  }

  /// Divides by the power of two that brings the largest element near 1, and gives its exponent.
  /// Empty if an element is not finite.
  static std::optional<int> normalize(View<T> a) {
    auto forEachReal = [&](auto body) {
      for (Index j = 0; j < a.columns; ++j)
        for (double &x :
             std::span(reinterpret_cast<double *>(&a(0, j)), a.rows * sizeof(T) / sizeof(double)))
          body(x);
    };
    // The bits of magnitudes are in their order, with NaN above infinity.
    uint64_t mostBits = 0;
    forEachReal(
        [&](double x) { mostBits = std::max(mostBits, std::bit_cast<uint64_t>(std::abs(x))); });
    auto most = std::bit_cast<double>(mostBits);
    if (!std::isfinite(most))
      return std::nullopt;
    int exponent = most == 0 ? 0 : std::max(std::ilogb(most), -1022);
    forEachReal([factor = std::ldexp(1, -exponent)](double &x) { x *= factor; });
    return exponent;
  }

  /// Leaves the reflectors of a QR in `tall`, and gives R.
  static Matrix<T> triangleOf(View<T> tall, std::vector<T> &scales) {
    Householder<T>::qr(tall, scales.data());
    Matrix<T> triangle = Matrix<T>::zeros(tall.columns, tall.columns);
    for (Index j = 0; j < tall.columns; ++j)
      std::copy_n(&tall(0, j), j + 1, &triangle(0, j));
    return triangle;
  }

  static std::vector<Index> sorted(Index count, const std::function<double(Index)> &key) {
    std::vector<Index> order(count);
    std::iota(order.begin(), order.end(), 0);
    std::ranges::sort(order, {}, [&](Index i) { return std::pair(key(i), i); });
    return order;
  }

  /// The identity, with the columns of `corner` in `order` at its top left.
  static Matrix<T> arranged(View<double> corner, std::span<const Index> order, Index rows,
                            Index columns) {
    Matrix<T> result = Matrix<T>::identity(rows, columns);
    for (Index j = 0; j < std::min(corner.columns, columns); ++j)
      std::copy_n(&corner(0, order[j]), corner.rows, &result(0, j));
    return result;
  }

  static void multiplyBelowFirstRow(View<T> vectors, const std::vector<T> &scales, View<T> c) {
    Index count = vectors.rows - 1;
    Householder<T>::multiplyByQ(vectors.block(1, 0, count, count), scales.data(), c.from(1, 0),
                                /*isAdjoint=*/false);
  }
};

} // namespace
} // namespace tenon::runtime::tuned

namespace tenon::runtime::algebra {

template <class T>
Solver tunedSolver(LinearAlgebraOpType kind) {
  using enum LinearAlgebraOpType;
  using Of = tuned::Solvers<T>;
  static const std::map<LinearAlgebraOpType, void (*)(Problem)> solvers{
      {TriangularSolve, Of::triangularSolve},
      {Cholesky, Of::cholesky},
      {Lu, Of::lu},
      {Qr, Of::qr},
      {MultiplyByQ, Of::template multiplyByQ<false>},
      {MultiplyByAdjointQ, Of::template multiplyByQ<true>},
      {Eigh, Of::template iterative<Of::eigh>},
      {Svd, Of::template iterative<Of::template svd<true>>},
      {SingularValues, Of::template iterative<Of::template svd<false>>},
  };
  return solvers.contains(kind) ? solvers.at(kind) : nullptr;
}

template Solver tunedSolver<double>(LinearAlgebraOpType);
template Solver tunedSolver<Complex>(LinearAlgebraOpType);

} // namespace tenon::runtime::algebra
