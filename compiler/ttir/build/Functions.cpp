#include "compiler/ttir/build/Functions.h"

#include <numbers>

using namespace mlir;

namespace tenon::ttir {
namespace {

/// The highest power comes first.
Tensor polynomial(Tensor x, ArrayRef<double> coefficients) {
  Tensor sum = scalarLike(x, coefficients.front());
  for (double coefficient : coefficients.drop_front())
    sum = sum * x + coefficient;
  return sum;
}

} // namespace

Tensor conjugate(Tensor z) {
  return info(z.element()).isComplex() ? makeComplex(real(z), -imag(z)) : z;
}

Tensor signBit(Tensor x) {
  if (!info(x.element()).isFloat())
    return x < 0;
  x = x.atLeastF32();
  return x.bitcast(x.builder().builder.getIntegerType(info(x.element()).bits)) < 0;
}

Tensor copySign(Tensor magnitude, Tensor sign) {
  return where(signBit(sign), -abs(magnitude), abs(magnitude));
}

Tensor nextAfter(Tensor from, Tensor to) {
  Builder &b = from.builder();
  Type element = elementOf(from);
  unsigned width = info(element).bits;
  Tensor bits = from.bitcast(b.unsignedType(width)), smallest = scalarLike(from, APInt(width, 1));
  Tensor grows = (from < to) ^ (from < 0);
  Tensor next = where(grows, bits + 1, bits - 1).bitcast(element);
  // Where -0 would be, these formats have their NaN.
  if (info(element).nonFinite == NonFinite::NanNegativeZero)
    next = where(equal(from, -smallest) & (from < to), 0, next);
  next = where(~from.toBool(), smallest * sign(to), next);
  next = where(equal(from, to) | isNaN(to), to, next);
  return where(isNaN(from), from, next);
}

Tensor erfInverse(Tensor input) {
  // erf_inv(x) / x as a function of sqrt(-log(1 - x^2)): a weighted least-squares fit whose
  // relative error is below 1e-9 up to the last f64 before 1.
  static constexpr double numerator[] = {
      9.8564435594720e-05,  -4.7098067236733e-04, 1.7317833262510e-03,  -4.2048586855250e-04,
      -7.6207211543359e-03, 6.4269364171911e-02,  -1.6829066322321e-01, 4.6298445046236e-01,
      -6.0219028579565e-01, 8.8622692618201e-01};
  static constexpr double denominator[] = {1.9214186178620e-07,  9.1149380886279e-05,
                                           -3.4739993716291e-04, 7.7586144036877e-04,
                                           3.5884286983998e-03,  -8.8199513790796e-03,
                                           -1.1985154680405e-02, 2.6062044212213e-01,
                                           -6.7949886990817e-01, 1};
  Builder &b = input.builder();
  Type element = input.element(), f64 = b.builder.getF64Type();
  Tensor x = input.to(f64);
  Tensor magnitude = abs(x), complement = 1 - magnitude;
  Tensor oneMinusSquare = (complement * (magnitude + 1)).to(b.builder.getF32Type());
  Tensor root = sqrt(-log(oneMinusSquare).to(f64));
  Tensor y = magnitude * polynomial(root, numerator) / polynomial(root, denominator);
  if (element.isF64()) {
    // One step of Halley's method triples the digits.
    Tensor error = where(magnitude < 0.5, erf(y) - magnitude, complement - erfc(y));
    Tensor step = error * exp(y * y) * (0.5 / std::numbers::inv_sqrtpi);
    y = y - step / (y * step + 1);
  }
  y = where(equal(magnitude, 1), INFINITY, y);
  return (y * sign(x)).to(element);
}

Tensor gelu(Tensor x) { return x * 0.5 * (1 + erf(x * (std::numbers::sqrt2 / 2))); }

Tensor geluByTanh(Tensor x) {
  Tensor cubic = x + 0.044715 * (x * x * x);
  return x * 0.5 * (1 + tanh(cubic * (std::numbers::sqrt2 * std::numbers::inv_sqrtpi)));
}

Tensor randomBits(Tensor seed, Tensor stream, const Shape &shape) {
  auto constant = [&](uint64_t bits) { return scalarLike(seed, llvm::APInt(64, bits)); };
  auto output = [&](Tensor start, Tensor position) {
    Tensor bits = start + position * constant(0x9e3779b97f4a7c15);
    bits = (bits ^ (bits >> 30)) * constant(0xbf58476d1ce4e5b9);
    bits = (bits ^ (bits >> 27)) * constant(0x94d049bb133111eb);
    return bits ^ (bits >> 31);
  };
  Tensor ownSeed = output(seed, stream);
  return output(ownSeed, seed.builder().iota(shape.product(), 0, seed.element()).reshape(shape));
}

} // namespace tenon::ttir
