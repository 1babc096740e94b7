// Brings batches of matrices into the one form that `ttir.linear_algebra` takes, and back.
#pragma once

#include "compiler/frontends/stablehlo/Family.h"
#include "format/LinearAlgebra.h"

namespace tenon::stablehlo {

/// Whether a tensor holds floats or complex numbers.
bool isInexact(mlir::Value tensor);

class Matrices {
public:
  using Value = mlir::Value;

  explicit Matrices(Lowering &b) : b(b) {}

  /// Runs `kind` on operands with any batch dimensions, and gives results with the same ones, in
  /// double precision. `sizes` are those of the letters that no operand has.
  Lowered run(LinearAlgebraOpType kind, mlir::ValueRange operands,
              std::map<char, int64_t> sizes = {});

  Lowered cholesky(Value a, bool lower);
  Lowered triangularSolve(Value a, Value rhs, bool left, bool lower, bool unitDiagonal,
                          Transpose transposeA);

  Value conjugate(Value tensor);
  Value transpose(Value matrices);
  Value adjoint(Value matrices) { return conjugate(transpose(matrices)); }
  /// Reverses the last `count` dimensions. For matrices, this swaps the triangles.
  Value flip(Value tensor, int64_t count);
  /// True on the diagonal of each matrix.
  Tensor onDiagonal(const Shape &shape);

  Lowering &b;
};

} // namespace tenon::stablehlo
