// One member of a linear-algebra op's batch, and the functions that solve it.
#pragma once

#include "base/Elements.h"
#include "format/LinearAlgebra.h"
#include "runtime/Base.h"

#include <Eigen/Core>

namespace tenon::runtime::algebra {

using Eigen::Index;

template <class T>
using Matrix = Eigen::Matrix<T, Eigen::Dynamic, Eigen::Dynamic>;
template <class T>
using Vector = Eigen::Matrix<T, Eigen::Dynamic, 1>;

/// A vector has one column.
struct Operand {
  void *data;
  Index rows, columns;
  size_t bytes;

  template <class T>
  T *as() const {
    return static_cast<T *>(data);
  }
  template <class T>
  Eigen::Map<Vector<T>> vector() const {
    return {as<T>(), rows};
  }
  template <class T>
  Matrix<T> read() const {
    return Eigen::Map<Matrix<T>>(as<T>(), columns, rows).transpose();
  }
  template <class T>
  void write(const Matrix<T> &matrix) const {
    Eigen::Map<Matrix<T>>(as<T>(), columns, rows) = matrix.transpose();
  }
};

/// The inputs, then the results.
struct Operands : std::vector<Operand> {
  /// The plain solvers count on this.
  void clearResults() const {
    for (const Operand &result : std::span(*this).subspan(inputCount))
      std::fill_n(result.as<std::byte>(), result.bytes, std::byte());
  }

  size_t inputCount;
};

using Problem = const Operands &;
using Solver = std::function<void(Problem)>;

/// Null for an op that has only a plain solver. The plain ones are the oracle for these.
template <class T>
Solver tunedSolver(LinearAlgebraOpType kind);

/// Ops that take a known number of steps. Null for the others.
template <class T>
Solver directSolver(LinearAlgebraOpType kind);

template <class T>
Solver spectralSolver(LinearAlgebraOpType kind);

// The pieces of the direct solvers that the spectral ones use.

/// Overwrites `a` with R and the Householder vectors, and returns their scales.
template <class T>
Vector<T> factorQr(Matrix<T> &a);

template <class T>
void multiplyByQ(const Matrix<T> &vectors, const Vector<T> &scales, Matrix<T> &c, bool adjoint);

} // namespace tenon::runtime::algebra
