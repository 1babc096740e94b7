#include "compiler/codegen/Widened.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Math/IR/Math.h"

#include <cmath>
#include <numbers>

using namespace mlir;
using std::numbers::ln2, std::numbers::pi;

namespace tenon::cpu::widened {
namespace {

/// Below this, an odd function that starts as `x` is `x` in f32.
constexpr double tiny = 0x1p-13;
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
double overOdd(int k) { return 1.0 / (2 * k + 1); }
Expr root(Expr x) { return x.apply<math::SqrtOp>(); }
Expr signedAs(Expr x, Expr magnitude) { return magnitude.apply<math::CopySignOp>(x); }
Expr odd(Expr x, Expr ofMagnitude) { return x.abs().lt(tiny).select(x, signedAs(x, ofMagnitude)); }

Expr exp(Expr x) {
  x = x.atLeast(-200).atMost(200);
  Expr shifted = x.fma(1 / ln2, roundsToWhole);
  Expr power = ((shifted.asBits() + 1023) << 52).fromBits(x.element());
  return series((shifted - roundsToWhole).fma(-ln2, x), 10, overFactorial) * power;
}

Expr log(Expr x) {
  Expr exponent = (x.asBits() - x.like(std::sqrt(0.5)).asBits()).apply<arith::ShRSIOp>(52);
  Expr m = (x.asBits() - (exponent << 52)).fromBits(x.element()), s = (m - 1) / (m + 1);
  Expr n = (exponent + x.like(roundsToWhole).asBits()).fromBits(x.element()) - roundsToWhole;
  Expr result = x.lt(HUGE_VAL).select(n.fma(ln2, (s + s) * series(s * s, 8, overOdd)), x);
  return x.le(0).select(x.eq(0).select(x.like(-HUGE_VAL), NAN), result);
}

/// `sin(x + quarters * pi / 2)`, which the C library calls `name`.
Expr sine(Expr x, int quarters, StringRef name) {
  constexpr double halfPiLow = 0x1.1a62633145c07p-54, farthest = 0x1p40;
  Expr shifted = x.fma(1 / pi, -quarters / 2.0) + roundsToWhole,
       n = (shifted - roundsToWhole).fma(2, quarters);
  Expr r = n.fma(-halfPiLow, n.fma(-pi / 2, x));
  Expr value = r * series(r * -r, 8, [](int k) { return overFactorial(2 * k + 1); });
  value = (value.asBits() ^ ((shifted.asBits() + quarters) << 63)).fromBits(x.element());

  Code &code = *x.code;
  Expr isFar = x.abs().gt(farthest);
  return code.choose(
      code.anyLane(isFar), x.type(),
      [&] { return Exprs{isFar.select(code.callLibm(name, x), value)}; },
      [&] { return Exprs{value}; })[0];
}

/// The angle of a point in the first quadrant.
Expr angle(Expr rise, Expr run) {
  Expr isSteep = rise.gt(run);
  Expr low = isSteep.select(run, rise), high = isSteep.select(rise, run);
  // Past an eighth of pi, turn back by a quarter.
  Expr isPast = low.gt(high * (std::numbers::sqrt2 - 1));
  Expr t = isPast.select(low - high, low) / isPast.select(low + high, high);
  Expr result = t.fma(series(t * -t, 12, overOdd), isPast.select(t.like(pi / 4), 0));
  return isSteep.select(t.like(pi / 2) - result, result);
}

} // namespace

Expr sin(Expr x, Expr) { return x.eq(0).select(x, sine(x, 0, "sin")); }
Expr cos(Expr x, Expr) { return sine(x, 1, "cos"); }
Expr tan(Expr x, Expr) { return sin(x, {}) / cos(x, {}); }

Expr asin(Expr x, Expr) { return signedAs(x, angle(x.abs(), root(x.fma(-x, 1)))); }
Expr atan(Expr x, Expr) { return signedAs(x, angle(x.abs(), x.like(1))); }
Expr acos(Expr x, Expr) {
  Expr acute = angle(root(x.fma(-x, 1)), x.abs());
  return x.lt(0).select(x.like(pi) - acute, acute);
}

Expr sinh(Expr x, Expr) {
  Expr e = exp(x.abs());
  return odd(x, (e - x.like(1) / e) * 0.5);
}
Expr cosh(Expr x, Expr) {
  Expr e = exp(x.abs());
  return (e + x.like(1) / e) * 0.5;
}

Expr asinh(Expr x, Expr) { return odd(x, log(x.abs() + root(x.fma(x, 1)))); }
Expr acosh(Expr x, Expr) { return x.lt(1).select(NAN, log(x + root(x.fma(x, -1)))); }
Expr atanh(Expr x, Expr) { return odd(x, log((x.abs() + 1) / (x.like(1) - x.abs())) * 0.5); }
Expr cbrt(Expr x, Expr) { return signedAs(x, exp(log(x.abs()) * (1.0 / 3))); }

Expr pow(Expr x, Expr y) {
  auto isWhole = [](Expr z) { return z.apply<math::FloorOp>().eq(z); };
  Expr isOne = y.eq(0) | x.eq(1) | (x.eq(-1) & y.eq(y));
  Expr result = isOne.select(1, exp(y * log(x.abs())));
  result = (isWhole(y) & ~isWhole(y * 0.5)).select(signedAs(x, result), result);
  return (x.lt(0) & x.gt(-HUGE_VAL) & ~isWhole(y)).select(NAN, result);
}

} // namespace tenon::cpu::widened
