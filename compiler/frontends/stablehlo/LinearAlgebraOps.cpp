#include "compiler/frontends/stablehlo/LinearAlgebraOps.h"

#include "compiler/ttir/build/Matrices.h"

using namespace mlir;

namespace tenon::stablehlo {

static bool checkInexact(Checker &c, StringRef name, Value tensor) {
  bool isInexact = isa<FloatType, ComplexType>(expressedType(elementOf(tensor)));
  return c.require("I1", isInexact, name, " must hold floats or complex numbers");
}

bool FftOp::check(Checker &c) {
  Ints lengths = getFftLength();
  bool fromReal = getFftType() == FftType::RFFT, toReal = getFftType() == FftType::IRFFT;
  if (!c.require("C1", std::ssize(lengths) <= rankOf(getInput()),
                 "fft_length must not be longer than the operand's rank") ||
      !c.require("C3", !lengths.empty() && lengths.size() <= 3,
                 "fft_length must have 1 to 3 entries") ||
      !c.atLeast("C4", "fft_length", lengths, 0))
    return false;

  auto complex = dyn_cast<ComplexType>(elementOf(fromReal ? getResult() : getInput()));
  if (!c.require("C2", complex != nullptr, fromReal ? "the result" : "the operand",
                 " must be complex") ||
      !c.element("C2", fromReal ? "the operand" : "the result", fromReal ? getInput() : getResult(),
                 fromReal || toReal ? complex.getElementType() : complex))
    return false;

  Shape shape = shapeOf(getInput());
  if (toReal) {
    if (!c.equal("C5", "the operand's last dimension", shape.back(), halfSpectrum(lengths.back())))
      return false;
    shape.back() = lengths.back();
  }
  if ((fromReal || toReal) &&
      !c.equal("C4", "fft_length", lengths, shape.take_back(lengths.size())))
    return false;
  if (fromReal)
    shape.back() = halfSpectrum(lengths.back());
  return c.shape("C5", "the result", getResult(), shape);
}

Lowered FftOp::lower(Lowering &b) {
  bool isInverse = getFftType() == FftType::IFFT || getFftType() == FftType::IRFFT;
  bool fromReal = getFftType() == FftType::RFFT, toReal = getFftType() == FftType::IRFFT;
  Tensor x(b, getInput());
  if (fromReal)
    x = ttir::halfSpectrumOf(x, -1);
  int64_t end = fromReal || toReal ? x.rank() - 1 : x.rank();
  for (int64_t dim = x.rank() - std::ssize(getFftLength()); dim < end; ++dim)
    x = ttir::fourierTransform(x, dim, isInverse);
  if (toReal)
    x = ttir::realSignalOf(x, -1, getFftLength().back());
  return x.to(elementOf(getResult()));
}

bool CholeskyOp::check(Checker &c) {
  Shape shape = shapeOf(getOperand());
  return checkInexact(c, "a", getOperand()) &&
         c.type("C1", "the result", getResult(), getOperand()) &&
         c.require("C2", shape.size() >= 2, "a must have at least rank 2") &&
         c.equal("C3", "the number of columns", shape.back(), shape.end()[-2]);
}

Lowered CholeskyOp::lower(Lowering &b) {
  return b.cast(ttir::cholesky({b, getOperand()}, getLower()).front(), elementOf(getOperand()));
}

bool TriangularSolveOp::check(Checker &c) {
  Shape shape = shapeOf(getB());
  if (!checkInexact(c, "a", getA()) ||
      !c.require("I6", getTransposeA() != Transpose::TRANSPOSE_INVALID,
                 "transpose_a must be NO_TRANSPOSE, TRANSPOSE or ADJOINT") ||
      !c.element("C1", "b", getB(), elementOf(getA())) ||
      !c.require("C2", shape.size() >= 2 && rankOf(getA()) == rankOf(getB()),
                 "a and b must have one rank, of at least 2"))
    return false;
  Size size = shape.end()[getLeftSide() ? -2 : -1];
  return c.shape("C3", "a", getA(), join({shape.drop_back(2), size, size})) &&
         c.type("C4", "the result", getResult(), getB());
}

Lowered TriangularSolveOp::lower(Lowering &b) {
  Tensor a(b, getA());
  bool isTransposed = getTransposeA() != Transpose::NO_TRANSPOSE;
  if (isTransposed)
    a = getTransposeA() == Transpose::ADJOINT ? ttir::adjoint(a) : a.transpose(-1, -2);
  Tensor x = ttir::triangularSolve({.a = a,
                                    .rhs = {b, getB()},
                                    .isLeft = getLeftSide(),
                                    .isLower = getLower() != isTransposed,
                                    .hasUnitDiagonal = getUnitDiagonal()});
  return x.to(elementOf(getB()));
}

} // namespace tenon::stablehlo

#include "compiler/frontends/stablehlo/LinearAlgebraOps.inc"
