// Fourier transforms and the factorisations that the rest of `torch.linalg` is made of.
#include "compiler/frontends/aten/Rule.h"
#include "compiler/ttir/build/Functions.h"
#include "compiler/ttir/build/Matrices.h"

using namespace mlir;
using namespace tenon::ttir;

namespace tenon::aten {
namespace {

using enum LinearAlgebraOpType;

/// PyTorch's `normalization` divides by a power of the number of points: 0, 1/2 or 1.
Tensor normalized(const Call &op, Tensor x, Size points, bool isInverse) {
  // An inverse transform has divided by them already.
  double power = double(op.integer("normalization")) / 2 - isInverse;
  return power == 0 ? x : x * std::pow(points.staticValue(), -power);
}

Tensor transformAll(Tensor x, Ints dims, bool isInverse) {
  for (int64_t dim : dims)
    x = fourierTransform(x, dim, isInverse);
  return x;
}

Size pointsOf(Tensor x, Ints dims) {
  return Shape(llvm::map_to_vector(dims, [&](int64_t dim) { return x.size(dim); })).product();
}

Results complexTransform(const Call &op) {
  Tensor x = op.tensor("self");
  Dims dims = op.ints("dim");
  bool isInverse = !op.flag("forward");
  return normalized(op, transformAll(x, dims, isInverse), pointsOf(x, dims), isInverse);
}

Results realTransform(const Call &op) {
  Tensor x = op.tensor("self");
  Dims dims = op.ints("dim");
  need(!dims.empty(), "a dimension");
  Tensor spectrum = op.flag("onesided") ? halfSpectrumOf(x, dims.back())
                                        : fourierTransform(x, dims.back(), /*isInverse=*/false);
  spectrum = transformAll(spectrum, Ints(dims).drop_back(), /*isInverse=*/false);
  return normalized(op, spectrum, pointsOf(x, dims), /*isInverse=*/false);
}

Results inverseRealTransform(const Call &op) {
  Dims dims = op.ints("dim");
  need(!dims.empty(), "a dimension");
  Tensor half = transformAll(op.tensor("self"), Ints(dims).drop_back(), /*isInverse=*/true);
  Tensor signal = realSignalOf(half, dims.back(), op.integer("last_dim_size"));
  return normalized(op, signal, pointsOf(signal, dims), /*isInverse=*/true);
}

Results choleskyFactor(const Call &op) { return cholesky(op.tensor("self"), !op.flag("upper")); }

Results solveTriangular(const Call &op) {
  Tensor a = op.tensor("self"), rhs = expand(op.tensor("B"), op.shape());
  need(a.rank() >= 2 && rhs.rank() >= 2, "matrices");
  return triangularSolve({.a = expand(a, join({rhs.shape().drop_back(2), a.shape().take_back(2)})),
                          .rhs = rhs,
                          .isLeft = op.flag("left"),
                          .isLower = !op.flag("upper"),
                          .hasUnitDiagonal = op.flag("unitriangular")});
}

/// PyTorch counts pivots from 1, as LAPACK does.
Results luFactor(const Call &op) {
  need(op.flag("pivot"), "pivoting");
  Tensors factored = linearAlgebra(Lu, op.tensor("A"));
  Tensor factors = factored[0], pivots = factored[1], status = factored[3];
  return {factors, pivots + 1, status};
}

/// The order of `size` rows after step `i` has exchanged row `i` with row `pivots[i]`.
Results rowOrder(const Call &op) {
  ttir::Builder &b = op.b;
  Tensor pivots = op.tensor("pivots").toIndex() - 1, rows = positions(b, op.size("size"));
  if (pivots.size(-1) == 0)
    return rows.broadcastTo(op.shape());
  // Each row follows the exchanges backwards, to where it began.
  auto goesOn = [&](ValueRange state) { return ttir::Builder::Values{Tensor(b, state[0]) >= 0}; };
  auto undo = [&](ValueRange state) {
    Tensor step(b, state[0]), row(b, state[1]);
    Tensor pivot = pivots.take(-1, step).unsqueeze(-1);
    Tensor before = where(equal(row, step), pivot, where(equal(row, pivot), step, row));
    return ttir::Builder::Values{step - 1, before};
  };
  Tensor lastStep = sizeLike(rows, pivots.size(-1) - 1);
  return Tensor(b, b.whileLoop({lastStep, rows.broadcastTo(op.shape())}, goesOn, undo).back());
}

Results qrFactor(const Call &op) { return linearAlgebra(Qr, op.tensor("self")); }

Results multiplyByReflectors(const Call &op) {
  return multiplyByQ({.reflectors = op.tensor("self"),
                      .scales = op.tensor("input2"),
                      .other = op.tensor("input3"),
                      .isLeft = op.flag("left"),
                      .isAdjoint = op.flag("transpose")});
}

Results hermitianEigenvalues(const Call &op) {
  Tensor a = op.tensor("A");
  Tensors found = linearAlgebra(Eigh, op.text("UPLO").equals_insensitive("U") ? adjoint(a) : a);
  Tensor vectors = found[0], values = found[1];
  return {values, vectors};
}

Results eigenvalues(const Call &op) {
  Tensors found = linearAlgebra(Eig, op.tensor("self"));
  Tensor values = found[0], rightVectors = found[2];
  return {values, rightVectors};
}

Results singularValues(const Call &op) {
  Tensor a = op.tensor("A");
  if (!op.flag("compute_uv"))
    return {Tensor(), linearAlgebra(SingularValues, a).front(), Tensor()};
  int64_t rows = a.staticSize(-2), columns = a.staticSize(-1), least = std::min(rows, columns);
  bool isFull = op.flag("full_matrices");
  Tensors found =
      linearAlgebra(Svd, a, {{'u', isFull ? rows : least}, {'v', isFull ? columns : least}});
  found.pop_back();
  return found;
}

} // namespace

Rules linearAlgebraRules() {
  return {
      {"_fft_c2c", complexTransform},
      {"_fft_r2c", realTransform},
      {"_fft_c2r", inverseRealTransform},
      {"linalg_cholesky_ex", choleskyFactor},
      {"linalg_solve_triangular", solveTriangular},
      {"linalg_lu_factor_ex", luFactor},
      {"tenon.row_order", rowOrder},
      {"geqrf", qrFactor},
      {"ormqr", multiplyByReflectors},
      {"_linalg_eigh", hermitianEigenvalues},
      {"linalg_eig", eigenvalues},
      {"_linalg_svd", singularValues},
  };
}

} // namespace tenon::aten
