#include "compiler/codegen/Special.h"

#include "compiler/codegen/Polynomials.h"
#include "compiler/codegen/Transcendental.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Math/IR/Math.h"

#include <cmath>
#include <numbers>

using namespace mlir;
using std::numbers::pi;

namespace tenon::codegen {
namespace {

/// B2, B4, B6...
constexpr std::array bernoulli = {1.0 / 6,       -1.0 / 30,       1.0 / 42,      -1.0 / 30,
                                  5.0 / 66,      -691.0 / 2730,   7.0 / 6,       -3617.0 / 510,
                                  43867.0 / 798, -174611.0 / 330, 854513.0 / 138};
/// From here on, the asymptotic series in those numbers reach the precision of f64.
constexpr int large = 8;

Expr widen(Expr x) { return x.as<arith::ExtFOp>(x.code->getF64Type()); }
Expr roundLike(Expr x, Expr result) { return result.as<arith::TruncFOp>(x.element()); }
Expr inverse(Expr x) { return x.like(1) / x; }
Expr floor(Expr x) { return x.apply<math::FloorOp>(); }
Expr isWhole(Expr x) { return x.eq(floor(x)); }
Expr isEven(Expr x) { return floor(x * 0.5).fma(-2, x).eq(0); }

Expr logGammaOfPositive(Expr x) {
  // `gamma(x + 1) = x gamma(x)` leads from `2 + t` to a small `x`, where |t| <= 1/2.
  Expr nearest = x.apply<math::RoundEvenOp>();
  Expr t = x - nearest;
  auto curve = [](long double t) { return std::lgamma(2 + t) / (2 + t - 2); };
  Expr nearTwo = t * polynomial(t, fitPolynomial(curve, -0.5, 0.5, /*terms=*/20));
  Expr factors = nearest.lt(2).select(nearest.eq(0).select(x.fma(x, x), x), 1);
  for (int k = 2; k < large; ++k)
    factors = nearest.gt(k).select(factors * (t + k), factors);
  Expr isSmall = x.lt(large);
  Expr logarithm = transcendental("log", {isSmall.select(factors, x)});
  Expr ifSmall = nearTwo + nearest.lt(2).select(-logarithm, logarithm);

  // Stirling's series.
  Expr u = inverse(x);
  Expr rest = series(u * u, bernoulli.size(),
                     [](int k) { return bernoulli[k] / ((2 * k + 1) * (2 * k + 2)); });
  Expr ifLarge = (x - 0.5).fma(logarithm - 1, rest.fma(u, (std::log(2 * pi) - 1) / 2));
  return isSmall.select(ifSmall, ifLarge);
}

/// As the difference from the value at the function's root, in which all terms have one sign.
Expr digammaOfPositive(Expr x) {
  constexpr double root = 0x1.762d86356be3fp+0, rootRest = 9.5499954299656977e-17;
  Expr slope = x.like(0);
  for (int k = large - 1; k >= 0; --k)
    slope = slope + x.like(1 / (root + k)) / (x + k);

  // For a large z, `digamma(z) = log(z) - p(1 / z)`. This divides `p(u) - p(u0)` by `u - u0`.
  constexpr double u0 = 1 / (root + large);
  Coefficients quotient;
  double carried = 0;
  for (int power = 2 * bernoulli.size(); power > 0; --power) {
    double ofP = power % 2 == 0 ? bernoulli[power / 2 - 1] / power : power == 1 ? 0.5 : 0;
    carried = carried * u0 + ofP;
    quotient.push_back(carried);
  }
  Expr u = inverse(x + large);
  slope = polynomial(u, quotient).fma(u * u0, slope);
  Expr offset = x - root - rootRest;
  return x.eq(HUGE_VAL).select(x, offset.fma(slope, transcendental("log1p", {offset * u0})));
}

Expr wideDigamma(Expr x) {
  Expr isReflected = x.le(0);
  Expr value = digammaOfPositive(isReflected.select(x.like(1) - x, x));
  return x.code->unless(isReflected, value, [&] {
    Expr fraction = x - x.apply<math::RoundEvenOp>();
    return isWhole(x).select(NAN, value - x.like(pi) / transcendental("tan", {fraction * pi}));
  });
}

/// `unit^s zeta(s, q)`, for q > 0.
Expr zetaOfPositive(Expr s, Expr q, Expr unit) {
  Code &code = *s.code;
  auto addTerm = [&](Expr, const Exprs &carried) {
    Expr sum = carried[0], base = carried[1];
    return Exprs{sum + transcendental("pow", {base / unit, -s}), base + 1};
  };
  Exprs last = code.loop(code.integer(0), code.integer(large), {s.like(0), q}, addTerm);
  Expr sum = last[0], base = last[1];

  // The Euler-Maclaurin formula gives the rest.
  Expr u = inverse(base);
  Expr rising = s * u;
  Expr rest = s.like(0);
  for (auto [k, number] : llvm::enumerate(bernoulli)) {
    auto order = double(2 * k + 2);
    rest = rising.fma(number / std::tgamma(order + 1), rest);
    rising = rising * ((s + (order - 1)) * u) * ((s + order) * u);
  }
  rest = (rest + 0.5).fma(u, inverse(s - 1));
  // The next term times its base, since the term alone may underflow where the sum does not.
  Expr scale = transcendental("pow", {base / unit, s.like(1) - s}) * unit;
  return (scale.eq(0) | scale.eq(HUGE_VAL)).select(sum, scale.fma(rest, sum));
}

/// `unit^s zeta(s, q)`
Expr scaledZeta(Expr s, Expr q, Expr unit) {
  Expr isReflected = q.le(0);
  Expr value = zetaOfPositive(s, isReflected.select(q - floor(q), q), unit);
  value = q.code->unless(isReflected, value, [&] {
    // The terms whose base is negative are the difference of two more sums.
    Expr gap = q.apply<math::CeilOp>() - q;
    Expr fromGap = zetaOfPositive(s, gap, unit);
    Expr beyond = zetaOfPositive(s, q.like(1) - q, unit);
    beyond = fromGap.eq(HUGE_VAL).select(0, beyond);
    Expr ifEven = value + fromGap - beyond;
    // Where both sums overflow, the nearer pole decides the sign.
    Expr overflow = value.eq(HUGE_VAL) & fromGap.eq(HUGE_VAL) & s.lt(HUGE_VAL);
    Expr ifOdd = overflow.select(withSignOf(gap - 0.5, value), value - fromGap + beyond);
    Expr atPole = isEven(s).select(s.like(HUGE_VAL), NAN);
    return (isWhole(q) | ~isWhole(s)).select(atPole, isEven(s).select(ifEven, ifOdd));
  });
  return (s.gt(1) & q.eq(q)).select(value, s.eq(1).select(s.like(HUGE_VAL), NAN));
}

} // namespace

Expr logGamma(Expr x) {
  Expr wide = widen(x);
  auto byLibm = [&] { return x.code->targetOps.callLibm("lgamma", {wide}); };
  return roundLike(x, x.code->unless(wide.le(0), logGammaOfPositive(wide), byLibm));
}

Expr digamma(Expr x) { return roundLike(x, wideDigamma(widen(x))); }

Expr zeta(Expr s, Expr q) {
  Expr wide = widen(s);
  return roundLike(s, scaledZeta(wide, widen(q), /*unit=*/wide.like(1)));
}

/// `-(-1)^n n! zeta(n + 1, x)`
Expr polygamma(Expr order, Expr x) {
  Expr n = widen(order), wide = widen(x);
  Expr s = n + 1;
  // A larger factorial is taken into each term, where it cannot overflow by itself.
  constexpr int mostFactors = 18;
  Expr isHigh = n.gt(mostFactors);
  Expr factor = isEven(n).select(n.like(-1), 1);
  for (int k = 2; k <= mostFactors; ++k)
    factor = (n.ge(k) & ~isHigh).select(factor * k, factor);
  Expr unit = x.code->unless(isHigh, n.like(1),
                             [&] { return transcendental("exp", {logGammaOfPositive(s) / s}); });
  Expr value = factor * scaledZeta(s, wide, unit);
  value = x.code->unless(n.eq(0), value, [&] { return wideDigamma(wide); });
  return roundLike(x, (n.ge(0) & isWhole(n)).select(value, NAN));
}

Expr besselI1e(Expr x) {
  // A power series serves up to here, and an asymptotic one beyond. Both have this many terms.
  constexpr int limit = 20, terms = 34;
  Expr size = widen(x).abs();
  Expr half = size.atMost(limit) * 0.5;
  Expr powers = series(half * half, terms,
                       [](int k) { return 1 / (std::tgamma(k + 1) * std::tgamma(k + 2)); });
  Expr value = half * powers * transcendental("exp", {half * -2});
  value = x.code->unless(size.gt(limit), value, [&] {
    auto coefficient = [](int power) {
      double product = 1 / std::sqrt(2 * pi);
      for (int k = 1; k <= power; ++k)
        product *= ((2 * k - 1) * (2 * k - 1) - 4) / (8.0 * k);
      return product;
    };
    return series(inverse(size), terms, coefficient) / sqrt(size);
  });
  return withSignOf(x, roundLike(x, value));
}

} // namespace tenon::codegen
