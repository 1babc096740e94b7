// Brings batches of matrices into the one form that `ttir.linear_algebra` takes, and back.
// Operands may have any batch dimensions, and results have the same ones, in double precision.
#pragma once

#include "compiler/ttir/build/Builder.h"
#include "format/LinearAlgebra.h"

namespace tenon::ttir {

/// `sizes` are those of the letters in the op's signature that no operand has.
Tensors linearAlgebra(LinearAlgebraOpType kind, llvm::ArrayRef<Tensor> operands,
                      std::map<char, int64_t> sizes = {});

/// The factor, and a status.
Tensors cholesky(Tensor a, bool isLower);

/// `a x = rhs`, or `x a = rhs` if `a` is not on the left.
struct TriangularSystem {
  Tensor a, rhs;
  bool isLeft, isLower, hasUnitDiagonal;
};

Tensor triangularSolve(const TriangularSystem &system);

/// `Q other`, or `other Q`, where the first two are the results of `Qr`.
struct ProductWithQ {
  Tensor reflectors, scales, other;
  bool isLeft, isAdjoint;
};

Tensor multiplyByQ(const ProductWithQ &product);

// The Fourier transforms give f32 or its complex type for such operands and narrower ones.

/// The inverse divides by the length.
Tensor fourierTransform(Tensor x, int64_t dim, bool isInverse);
/// The first `length / 2 + 1` elements of a real signal's spectrum.
Tensor halfSpectrumOf(Tensor signal, int64_t dim);
/// The inverse of that.
Tensor realSignalOf(Tensor half, int64_t dim, int64_t length);

Tensor adjoint(Tensor matrices);
/// Reverses the last `count` dimensions. For matrices, this swaps the triangles.
Tensor flipLast(Tensor x, int64_t count);
/// True on the diagonal of each matrix.
Tensor onDiagonal(Tensor matrices);

} // namespace tenon::ttir
