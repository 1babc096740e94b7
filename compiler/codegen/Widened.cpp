#include "compiler/codegen/Widened.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "llvm/ADT/StringSwitch.h"

#include <cmath>
#include <numbers>

using namespace mlir;
using std::numbers::ln2, std::numbers::pi;

namespace tenon::codegen {
namespace {

constexpr int mantissaBits = 52, exponentBias = 1023, signBit = 63;
/// Adding this leaves the nearest integer in a number's low bits.
constexpr double roundsToWhole = 0x1.8p52;

/// The sum of `coefficient(k) * x^k` for k below `terms`.
Expr series(Expr x, int terms, double (*coefficient)(int)) {
  Expr sum = x.like(coefficient(terms - 1));
  for (int k = terms - 2; k >= 0; --k)
    sum = sum.fma(x, coefficient(k));
  return sum;
}

double overFactorial(int k) { return 1 / std::tgamma(k + 1); }
double overOddFactorial(int k) { return overFactorial(2 * k + 1); }
double overOdd(int k) { return 1.0 / (2 * k + 1); }

/// An odd function that starts as `x`, given its value at `|x|`.
Expr oddFunction(Expr x, Expr ofMagnitude) {
  // Below this, the function is `x` in f32.
  constexpr double tiny = 0x1p-13;
  Expr isTiny = x.abs().lt(tiny);
  return isTiny.select(x, withSignOf(x, ofMagnitude));
}

/// `2^n exp(r)`, where `x = n ln 2 + r`.
Expr exp(Expr x) {
  // Far outside the range of f32, and far inside that of f64.
  constexpr double limit = 200;
  x = x.atLeast(-limit).atMost(limit);
  Expr shifted = x.fma(1 / ln2, roundsToWhole);
  Expr twoToN = ((shifted.asBits() + exponentBias) << mantissaBits).fromBits(x.element());
  Expr n = shifted - roundsToWhole;
  Expr r = n.fma(-ln2, x);
  return series(r, /*terms=*/10, overFactorial) * twoToN;
}

/// `n ln 2 + 2 atanh(s)`, where `x = 2^n m` and `s = (m - 1) / (m + 1)`.
Expr log(Expr x) {
  Expr exponent =
      (x.asBits() - x.like(std::sqrt(0.5)).asBits()).apply<arith::ShRSIOp>(mantissaBits);
  Expr m = (x.asBits() - (exponent << mantissaBits)).fromBits(x.element());
  Expr s = (m - 1) / (m + 1);
  Expr n = (exponent + x.like(roundsToWhole).asBits()).fromBits(x.element()) - roundsToWhole;
  Expr isFinite = x.lt(HUGE_VAL);
  Expr ofMantissa = (s + s) * series(s * s, /*terms=*/8, overOdd);
  Expr result = isFinite.select(n.fma(ln2, ofMantissa), x);

  Expr isOutside = x.le(0);
  Expr ifOutside = x.eq(0).select(x.like(-HUGE_VAL), NAN);
  return isOutside.select(ifOutside, result);
}

/// `sin(x + quarters * pi / 2)`, which the C library calls `name`.
Expr shiftedSine(Expr x, int quarters, StringRef name) {
  // x = n * pi / 2 + r, where n is odd or even as `quarters` is, and pi / 2 comes in two parts.
  constexpr double halfPiLow = 0x1.1a62633145c07p-54;
  Expr shifted = x.fma(1 / pi, -quarters / 2.0) + roundsToWhole;
  Expr n = (shifted - roundsToWhole).fma(2, quarters);
  Expr r = n.fma(-halfPiLow, n.fma(-pi / 2, x));
  Expr ofR = r * series(r * -r, /*terms=*/8, overOddFactorial);
  // Each half turn changes the sign.
  Expr bits = ofR.asBits();
  Expr sign = (shifted.asBits() + quarters) << signBit;
  Expr value = (bits ^ sign).fromBits(x.element());

  // Further out, two parts of pi are too few.
  constexpr double farthest = 0x1p40;
  Code &code = *x.code;
  Expr isFar = x.abs().gt(farthest);
  return code.unless(isFar, value, [&] { return code.targetOps.callLibm(name, x); });
}

/// The angle of a point in the first quadrant.
Expr angle(Expr rise, Expr run) {
  Expr isSteep = rise.gt(run);
  Expr low = isSteep.select(run, rise);
  Expr high = isSteep.select(rise, run);
  // Past an eighth of pi, turn back by a quarter.
  Expr isPast = low.gt(high * (std::numbers::sqrt2 - 1));
  Expr t = isPast.select(low - high, low) / isPast.select(low + high, high);
  Expr atanOverT = series(t * -t, /*terms=*/12, overOdd);
  Expr turned = isPast.select(t.like(pi / 4), 0);
  Expr result = t.fma(atanOverT, turned);
  return isSteep.select(t.like(pi / 2) - result, result);
}

Expr sin(Expr x) { return x.eq(0).select(x, shiftedSine(x, 0, "sin")); }
Expr cos(Expr x) { return shiftedSine(x, 1, "cos"); }
Expr tan(Expr x) { return sin(x) / cos(x); }

Expr asin(Expr x) { return withSignOf(x, angle(x.abs(), sqrt(x.fma(-x, 1)))); }
Expr atan(Expr x) { return withSignOf(x, angle(x.abs(), x.like(1))); }
Expr acos(Expr x) {
  Expr acute = angle(sqrt(x.fma(-x, 1)), x.abs());
  return x.lt(0).select(x.like(pi) - acute, acute);
}

Expr sinh(Expr x) {
  Expr e = exp(x.abs());
  return oddFunction(x, (e - x.like(1) / e) * 0.5);
}
Expr cosh(Expr x) {
  Expr e = exp(x.abs());
  return (e + x.like(1) / e) * 0.5;
}

Expr asinh(Expr x) { return oddFunction(x, log(x.abs() + sqrt(x.fma(x, 1)))); }
Expr acosh(Expr x) { return x.lt(1).select(NAN, log(x + sqrt(x.fma(x, -1)))); }
Expr atanh(Expr x) { return oddFunction(x, log((x.abs() + 1) / (x.like(1) - x.abs())) * 0.5); }
Expr cbrt(Expr x) { return withSignOf(x, exp(log(x.abs()) * (1.0 / 3))); }

Expr pow(Expr x, Expr y) {
  auto isWhole = [](Expr z) { return z.apply<math::FloorOp>().eq(z); };
  Expr isOne = y.eq(0) | x.eq(1) | (x.eq(-1) & y.eq(y));
  Expr magnitude = isOne.select(1, exp(y * log(x.abs())));
  Expr isOddPower = isWhole(y) & ~isWhole(y * 0.5);
  Expr result = isOddPower.select(withSignOf(x, magnitude), magnitude);
  Expr isComplex = x.lt(0) & x.gt(-HUGE_VAL) & ~isWhole(y);
  return isComplex.select(NAN, result);
}

template <Expr (*function)(Expr)>
Expr unary(ArrayRef<Expr> operands) {
  return function(operands[0]);
}

} // namespace

WidenedFormula findWidenedFormula(StringRef name) {
  return llvm::StringSwitch<WidenedFormula>(name)
      .Case("sin", unary<sin>)
      .Case("cos", unary<cos>)
      .Case("tan", unary<tan>)
      .Case("asin", unary<asin>)
      .Case("acos", unary<acos>)
      .Case("atan", unary<atan>)
      .Case("sinh", unary<sinh>)
      .Case("cosh", unary<cosh>)
      .Case("asinh", unary<asinh>)
      .Case("acosh", unary<acosh>)
      .Case("atanh", unary<atanh>)
      .Case("cbrt", unary<cbrt>)
      .Case("pow", [](ArrayRef<Expr> operands) { return pow(operands[0], operands[1]); })
      .Default(nullptr);
}

} // namespace tenon::codegen
