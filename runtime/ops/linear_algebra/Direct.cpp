// Written out rather than taken from Eigen, whose pivots, signs and storage are not LAPACK's.

#include "runtime/ops/linear_algebra/Problem.h"

#include <numeric>

namespace tenon::runtime::algebra {
namespace {

using Eigen::numext::conj;

/// How LAPACK compares pivots.
template <class T>
double pivotSize(T value) {
  return std::abs(std::real(value)) + std::abs(std::imag(value));
}

/// Subtracts `factor` times column `j` of `a` from column `to` of `b`, in the rows from `first` on.
template <class T>
void eliminate(const Matrix<T> &a, Index j, T factor, Matrix<T> &b, Index to, Index first) {
  b.col(to).tail(a.rows() - first) -= factor * a.col(j).tail(a.rows() - first);
}

template <class T>
void solveLower(const Matrix<T> &a, Matrix<T> &b) {
  for (Index j = 0; j < b.cols(); ++j)
    for (Index i = 0; i < b.rows(); ++i)
      eliminate(a, i, b(i, j) /= a(i, i), b, j, i + 1);
}

template <class T>
void triangularSolve(Problem p) {
  Matrix<T> x = p[1].read<T>();
  solveLower(p[0].read<T>(), x);
  p[2].write(x);
}

template <class T>
void tridiagonalSolve(Problem p) {
  Index size = p[1].rows;
  // Swapping rows fills in a second upper diagonal. Row i has bands(i, d) in column i + d.
  Matrix<T> x = p[3].read<T>(), bands = Matrix<T>::Zero(size, 3);
  for (Index i = 0; i < size; ++i) {
    bands(i, 0) = p[1].as<T>()[i];
    bands(i, 1) = i + 1 < size ? p[2].as<T>()[i] : T();
    if (i == 0)
      continue;
    T row[3] = {p[0].as<T>()[i], bands(i, 0), bands(i, 1)};
    if (pivotSize(row[0]) > pivotSize(bands(i - 1, 0))) {
      for (int d : {0, 1, 2})
        std::swap(row[d], bands(i - 1, d));
      x.row(i).swap(x.row(i - 1));
    }
    T factor = row[0] / bands(i - 1, 0);
    for (int d : {0, 1})
      bands(i, d) = row[d + 1] - factor * bands(i - 1, d + 1);
    x.row(i) -= factor * x.row(i - 1);
  }
  for (Index i = size; i-- > 0;) {
    for (Index d = 1; d < 3 && i + d < size; ++d)
      x.row(i) -= bands(i, d) * x.row(i + d);
    for (Index j = 0; j < x.cols(); ++j)
      x(i, j) /= bands(i, 0);
    if (bands(i, 0) == T())
      *p[5].as<int32_t>() = i + 1;
  }
  p[4].write(x);
}

template <class T>
void cholesky(Problem p) {
  Matrix<T> a = p[0].read<T>();
  for (Index j = 0; j < a.cols(); ++j) {
    for (Index k = 0; k < j; ++k)
      eliminate(a, k, conj(a(j, k)), a, j, j);
    double square = std::real(a(j, j));
    if (!(square > 0)) {
      a.fill(T(1) * T(NAN)); // Both parts of a complex NaN.
      *p[2].as<int32_t>() = j + 1;
      break;
    }
    double root = std::sqrt(square);
    for (Index i = 0; i < a.rows(); ++i)
      a(i, j) = i < j ? T() : i == j ? T(root) : a(i, j) / root;
  }
  p[1].write(a);
}

/// Returns the first step, from 1, whose pivot is zero; or 0.
template <class T>
int32_t factorLu(Matrix<T> &a, int32_t *pivots) {
  int32_t status = 0;
  for (Index j = 0; j < std::min(a.rows(), a.cols()); ++j) {
    pivots[j] = j;
    for (Index i = j + 1; i < a.rows(); ++i)
      if (pivotSize(a(i, j)) > pivotSize(a(pivots[j], j)))
        pivots[j] = i;
    a.row(j).swap(a.row(pivots[j]));
    if (a(j, j) == T() && status == 0)
      status = j + 1;
    for (Index i = j + 1; i < a.rows() && a(j, j) != T(); ++i)
      a(i, j) /= a(j, j);
    for (Index k = j + 1; k < a.cols(); ++k)
      eliminate(a, j, a(j, k), a, k, j + 1);
  }
  return status;
}

template <class T>
void lu(Problem p) {
  Matrix<T> a = p[0].read<T>();
  int32_t *pivots = p[2].as<int32_t>(), *order = p[3].as<int32_t>();
  *p[4].as<int32_t>() = factorLu(a, pivots);
  std::iota(order, order + a.rows(), 0);
  for (Index i = 0; i < p[2].rows; ++i)
    std::swap(order[i], order[pivots[i]]);
  p[1].write(a);
}

/// The reflector `I - scale v v*`, where v is 1 in row `first` and column `j` of `vectors` below.
template <class T>
struct Reflector {
  const Matrix<T> &vectors;
  Index first, j;
  T scale;

  Reflector adjoint() const { return {vectors, first, j, conj(scale)}; }

  /// Multiplies the columns of `c` from `begin` on, from the left.
  void apply(Matrix<T> &c, Index begin = 0) const {
    Index rest = c.rows() - first - 1;
    for (Index k = begin; k < c.cols() && scale != T(); ++k) {
      T factor = scale * (c(first, k) + vectors.col(j).tail(rest).dot(c.col(k).tail(rest)));
      c(first, k) -= factor;
      eliminate(vectors, j, factor, c, k, first + 1);
    }
  }
};

/// Neither overflows nor underflows, since a long double has a far wider range.
template <class T>
double lengthBelow(const Matrix<T> &a, Index first, Index j) {
  long double sum = 0;
  for (Index i = first; i < a.rows(); ++i)
    sum += std::norm(std::complex<long double>(a(i, j)));
  return double(std::sqrt(sum));
}

/// Makes column `j` real in row `first` and zero below, where it stores the reflector instead.
/// Reflects the later columns likewise.
template <class T>
Reflector<T> reflect(Matrix<T> &a, Index first, Index j) {
  T head = a(first, j);
  if (lengthBelow(a, first + 1, j) == 0 && std::imag(head) == 0)
    return {a, first, j, T()};
  double image = -std::copysign(lengthBelow(a, first, j), std::real(head));
  a(first, j) = image;
  for (Index i = first + 1; i < a.rows(); ++i)
    a(i, j) /= head - image;
  Reflector<T> reflector{a, first, j, (image - head) / image};
  reflector.adjoint().apply(a, j + 1);
  return reflector;
}

template <class T>
void qr(Problem p) {
  Matrix<T> a = p[0].read<T>();
  p[2].vector<T>() = factorQr(a);
  p[1].write(a);
}

template <class T>
void pivotedQr(Problem p) {
  Matrix<T> a = p[0].read<T>();
  int32_t *order = p[3].as<int32_t>();
  std::iota(order, order + a.cols(), 0);
  auto swap = [&](Index j, Index k) {
    a.col(j).swap(a.col(k));
    std::swap(order[j], order[k]);
  };
  Index fixed = 0;
  for (Index j = 0; j < a.cols(); ++j)
    if (p[1].as<int32_t>()[j])
      swap(j, fixed++);
  for (Index j = 0; j < p[4].rows; ++j) {
    Index best = j;
    double longest = 0;
    for (Index k = j; k < a.cols() && j >= fixed; ++k)
      if (double length = lengthBelow(a, j, k); length > longest)
        std::tie(best, longest) = std::pair(k, length);
    swap(j, best);
    p[4].as<T>()[j] = reflect(a, j, j).scale;
  }
  p[2].write(a);
}

template <class T, bool adjoint>
void applyQ(Problem p) {
  Matrix<T> c = p[2].read<T>();
  multiplyByQ<T>(p[0].read<T>(), p[1].vector<T>(), c, adjoint);
  p[3].write(c);
}

template <class T>
void reduceToHessenberg(Matrix<T> &a, T *scales) {
  for (Index j = 0; j + 1 < a.cols(); ++j) {
    Reflector<T> reflector = reflect(a, j + 1, j);
    scales[j] = reflector.scale;
    // From the right: a H is the adjoint of H* a*. This leaves column j, with the vector, alone.
    Matrix<T> flipped = a.adjoint();
    reflector.adjoint().apply(flipped);
    a = flipped.adjoint();
  }
}

template <class T>
void hessenberg(Problem p) {
  Matrix<T> a = p[0].read<T>();
  reduceToHessenberg(a, p[2].as<T>());
  p[1].write(a);
}

template <class T>
void tridiagonal(Problem p) {
  Matrix<T> given = p[0].read<T>(), a = given;
  for (Index j = 0; j < a.cols(); ++j)
    for (Index i = 0; i <= j; ++i)
      a(i, j) = i < j ? conj(a(j, i)) : T(std::real(a(j, j)));
  reduceToHessenberg(a, p[4].as<T>());
  for (Index j = 0; j < a.cols(); ++j) {
    a.col(j).head(j) = given.col(j).head(j);
    a(j, j) = p[2].as<double>()[j] = std::real(a(j, j));
    if (j > 0)
      p[3].as<double>()[j - 1] = std::real(a(j, j - 1));
  }
  p[1].write(a);
}

} // namespace

template <class T>
Vector<T> factorQr(Matrix<T> &a) {
  Vector<T> scales(std::min(a.rows(), a.cols()));
  for (Index j = 0; j < scales.size(); ++j)
    scales[j] = reflect(a, j, j).scale;
  return scales;
}

template <class T>
void multiplyByQ(const Matrix<T> &vectors, const Vector<T> &scales, Matrix<T> &c, bool adjoint) {
  Index count = std::min({scales.size(), vectors.rows(), vectors.cols()});
  for (Index step = 0; step < count; ++step) {
    Index j = adjoint ? step : count - 1 - step;
    Reflector<T>{vectors, j, j, adjoint ? conj(scales[j]) : scales[j]}.apply(c);
  }
}

template <class T>
Solver directSolver(LinearAlgebraOpType kind) {
  using enum LinearAlgebraOpType;
  static const std::map<LinearAlgebraOpType, void (*)(Problem)> solvers{
      {TriangularSolve, triangularSolve<T>},
      {TridiagonalSolve, tridiagonalSolve<T>},
      {Cholesky, cholesky<T>},
      {Lu, lu<T>},
      {Qr, qr<T>},
      {PivotedQr, pivotedQr<T>},
      {MultiplyByQ, applyQ<T, false>},
      {MultiplyByAdjointQ, applyQ<T, true>},
      {Hessenberg, hessenberg<T>},
      {Tridiagonal, tridiagonal<T>},
  };
  return solvers.contains(kind) ? solvers.at(kind) : nullptr;
}

template Solver directSolver<double>(LinearAlgebraOpType);
template Solver directSolver<Complex>(LinearAlgebraOpType);
template Vector<double> factorQr(Matrix<double> &);
template Vector<Complex> factorQr(Matrix<Complex> &);
template void multiplyByQ(const Matrix<double> &, const Vector<double> &, Matrix<double> &, bool);
template void multiplyByQ(const Matrix<Complex> &, const Vector<Complex> &, Matrix<Complex> &,
                          bool);

} // namespace tenon::runtime::algebra
