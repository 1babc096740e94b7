// The iterative decompositions, from Eigen. The signs and the order of what is not unique may
// differ from LAPACK's.

#include "runtime/ops/linear_algebra/Problem.h"
#include "runtime/ops/linear_algebra/tuned/Householder.h"
#include "runtime/ops/linear_algebra/tuned/Triangular.h"

#include <Eigen/Eigenvalues>
#include <Eigen/SVD>
#include <span>

namespace tenon::runtime::algebra {
namespace {

template <class T>
constexpr bool isReal = std::same_as<T, double>;

// Each of these returns whether the iteration converged.

template <class T>
bool eigh(const Matrix<T> &a, Problem p) {
  Eigen::SelfAdjointEigenSolver<Matrix<T>> solver(a);
  p[1].write(solver.eigenvectors());
  p[2].vector<double>() = solver.eigenvalues();
  return solver.info() == Eigen::Success;
}

/// As LAPACK has them: of length 1, with the largest component of a complex one real.
Matrix<Complex> normalized(Matrix<Complex> vectors) {
  for (Index j = 0; j < vectors.cols(); ++j) {
    std::span column(&vectors(0, j), vectors.rows());
    Complex largest = std::ranges::max(column, {}, [](Complex x) { return std::abs(x); });
    for (Complex &x : column)
      x = x == largest ? 1 : x / largest;
    vectors.col(j).normalize();
  }
  return vectors;
}

/// Makes each row about as long as its column, by a similarity of powers of two, and returns that.
/// Without it, the rounding of large entries swamps the eigenvalues of a badly scaled matrix.
template <class T>
Vector<Complex> balance(Matrix<T> &a) {
  Vector<Complex> scales = Vector<Complex>::Ones(a.rows());
  for (bool changed = true; std::exchange(changed, false);)
    for (Index i = 0; i < a.rows(); ++i) {
      double column = a.col(i).stableNorm(), row = a.row(i).stableNorm();
      if (column == 0 || row == 0 || !std::isfinite(column + row))
        continue;
      double factor = std::ldexp(1, (std::ilogb(row) - std::ilogb(column)) / 2);
      if (column * factor + row / factor >= 0.95 * (column + row) ||
          !std::isnormal(scales[i].real() * factor))
        continue;
      T diagonal = a(i, i);
      a.col(i) *= factor;
      a.row(i) /= factor;
      a(i, i) = diagonal;
      scales[i] *= factor;
      changed = true;
    }
  return scales;
}

/// `a = Q R`, so the adjoint of the inverse solves `x R* = Q`.
Matrix<Complex> inverseAdjoint(Matrix<Complex> a) {
  auto view = [](Matrix<Complex> &matrix) {
    return tuned::View<Complex>{matrix.data(), matrix.rows(), matrix.cols(), 1, matrix.rows()};
  };
  Vector<Complex> scales(a.rows());
  Matrix<Complex> x = Matrix<Complex>::Identity(a.rows(), a.cols());
  tuned::Householder<Complex>::qr(view(a), scales.data());
  tuned::Householder<Complex>::multiplyByQ(view(a), scales.data(), view(x), /*isAdjoint=*/false);
  // Reversing the order of rows and columns makes R* upper triangular.
  a.reverseInPlace();
  x.reverseInPlace();
  tuned::Triangular<Complex>::solveFromRight(view(x), view(a).adjoint(), /*hasUnitDiagonal=*/false);
  return x.reverse();
}

template <class T, bool withVectors>
bool eig(const Matrix<T> &given, Problem p) {
  Matrix<T> a = given;
  Vector<Complex> scales = balance(a);
  std::conditional_t<isReal<T>, Eigen::EigenSolver<Matrix<T>>, Eigen::ComplexEigenSolver<Matrix<T>>>
      solver(a, withVectors);
  if (solver.info() != Eigen::Success)
    return false;
  p[1].vector<Complex>() = solver.eigenvalues();
  if (!withVectors)
    return true;
  const Matrix<Complex> &right = solver.eigenvectors();
  p[2].write(normalized(scales.cwiseInverse().asDiagonal() * inverseAdjoint(right)));
  p[3].write(normalized(scales.asDiagonal() * right));
  return true;
}

template <class T>
bool schur(const Matrix<T> &a, Problem p) {
  std::conditional_t<isReal<T>, Eigen::RealSchur<Matrix<T>>, Eigen::ComplexSchur<Matrix<T>>> solver(
      a);
  const Matrix<T> &form = solver.matrixT();
  p[1].write(form);
  p[2].write(solver.matrixU());
  Complex *values = p[3].as<Complex>();
  for (Index i = 0; i < a.rows(); ++i) {
    values[i] = form(i, i);
    if (i > 0 && form(i, i - 1) != T()) {
      Complex half = (values[i - 1] - values[i]) / 2.0, mean = values[i] + half;
      Complex root = std::sqrt(half * half + form(i, i - 1) * form(i - 1, i));
      values[i - 1] = mean + root;
      values[i] = mean - root;
    }
  }
  return solver.info() == Eigen::Success;
}

template <class T>
using SquareSvd = Eigen::JacobiSVD<Matrix<T>, Eigen::NoQRPreconditioner>;

/// The square R of a matrix that has at least as many rows as columns.
template <class T>
Matrix<T> upperPart(const Matrix<T> &factors) {
  return factors.topRows(factors.cols()).template triangularView<Eigen::Upper>();
}

/// `columns` columns of the matrix that has `corner` at its top left and is otherwise the identity.
template <class T>
Matrix<T> extended(const Matrix<T> &corner, Index rows, Index columns) {
  Matrix<T> result = Matrix<T>::Identity(rows, columns);
  Index kept = std::min(corner.cols(), columns);
  result.topLeftCorner(corner.rows(), kept) = corner.leftCols(kept);
  return result;
}

template <class T, bool withVectors>
bool svd(const Matrix<T> &a, Problem p) {
  bool wide = a.rows() < a.cols();
  Matrix<T> tall = wide ? Matrix<T>(a.adjoint()) : a;
  Vector<T> scales = factorQr(tall);
  SquareSvd<T> solver(upperPart(tall), withVectors ? Eigen::ComputeFullU | Eigen::ComputeFullV : 0);
  if (solver.info() != Eigen::Success)
    return false;
  p[withVectors ? 2 : 1].template vector<double>() = solver.singularValues();
  if (withVectors) {
    Matrix<T> u = extended(solver.matrixU(), tall.rows(), wide ? p[3].rows : p[1].columns);
    Matrix<T> v = extended(solver.matrixV(), tall.cols(), wide ? p[1].columns : p[3].rows);
    multiplyByQ(tall, scales, u, false);
    p[1].write(wide ? v : u);
    p[3].write<T>((wide ? u : v).adjoint());
  }
  return true;
}

} // namespace

template <class T>
Solver spectralSolver(LinearAlgebraOpType kind) {
  using enum LinearAlgebraOpType;
  static const std::map<LinearAlgebraOpType, bool (*)(const Matrix<T> &, Problem)> solvers{
      {Eigh, eigh<T>},   {Eig, eig<T, true>}, {Eigenvalues, eig<T, false>},
      {Schur, schur<T>}, {Svd, svd<T, true>}, {SingularValues, svd<T, false>}};
  return [kind, solve = solvers.at(kind)](Problem p) {
    Matrix<T> a = p[0].read<T>();
    if (kind == Eigh)
      a.template triangularView<Eigen::StrictlyUpper>().setZero();
    *p.back().as<int32_t>() = a.size() > 0 && !(a.allFinite() && solve(a, p));
  };
}

template Solver spectralSolver<double>(LinearAlgebraOpType);
template Solver spectralSolver<Complex>(LinearAlgebraOpType);

} // namespace tenon::runtime::algebra
