#include "compiler/codegen/DoublePrecision.h"

#include "compiler/codegen/Polynomials.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "llvm/ADT/StringSwitch.h"

#include <cfloat>
#include <cmath>
#include <numbers>

using namespace mlir;
using std::numbers::ln2, std::numbers::log2e, std::numbers::pi;

namespace tenon::codegen {
namespace {

constexpr int mantissaBits = 52, exponentBias = 1023, signBit = 63;
/// Adding this leaves the nearest integer in a number's low bits.
constexpr double roundsToWhole = 0x1.8p52;
/// ln 2 in two parts, the first short enough that its multiples are exact.
constexpr double ln2High = 0x1.62e42feep-1, ln2Low = 0x1.a39ef35793c76p-33;
/// What pi / 2 has beyond its nearest f64, in two parts.
constexpr double halfPiMiddle = 0x1.1a62633145c07p-54, halfPiLow = -0x1.f1976b7ed8fbcp-110;
/// From these on, `exp` is infinite or zero.
constexpr double expOverflows = 710, expVanishes = -746;

struct Result {
  Expr value;
  /// The lanes in which `value` is wrong; null if there can be none.
  Expr isOutside = {};
};

/// A number as the sum of two.
struct Split {
  Expr high, low;
};

/// The exact sum, if `larger` is zero or no smaller in magnitude.
Split exactSum(Expr larger, Expr smaller) {
  Expr sum = larger + smaller;
  return {sum, smaller - (sum - larger)};
}

double overFactorial(int k) { return 1 / std::tgamma(k + 1); }

/// `x + x^3 p(x^2)`, fitted to an odd `function` with slope 1 on [-limit, limit].
Expr oddFit(Expr x, long double (*function)(long double), double limit, int terms) {
  auto curve = [&](long double square) {
    return (function(std::sqrt(square)) / std::sqrt(square) - 1) / square;
  };
  Expr square = x * x;
  return (polynomial(square, fitPolynomial(curve, 0, limit * limit, terms)) * square).fma(x, x);
}

//===--- Exponentials ---===//

/// `2^power * (1 + excess)`
struct Exponential {
  /// `shifted` is the power plus `roundsToWhole`, and `1 + excess = exp(rest)`.
  Exponential(Expr shifted, Expr rest)
      : power(shifted.asBits() - shifted.like(roundsToWhole).asBits()) {
    Expr curve = series(rest, /*terms=*/12, [](int k) { return overFactorial(k + 2); });
    excess = curve.fma(rest * rest, rest);
  }

  /// `exp(x + correction)`, for |x| < 1400.
  static Exponential of(Expr x, Expr correction = {}) {
    Expr shifted = x.fma(log2e, roundsToWhole);
    Expr whole = shifted - roundsToWhole;
    Expr rest = whole.fma(-ln2High, x);
    return {shifted,
            correction.value ? rest + whole.fma(-ln2Low, correction) : whole.fma(-ln2Low, rest)};
  }

  /// `value * 2^power`, in two steps, which stay in range until the last rounding.
  Expr scale(Expr value) const {
    auto twoTo = [&](Expr k) { return (k << mantissaBits).fromBits(value.element()); };
    Expr biases = power + 2 * exponentBias;
    Expr half = biases >> 1;
    return value * twoTo(half) * twoTo(biases - half);
  }

  Expr value() const { return scale(excess + 1); }

  Expr power, excess;
};

Result exp(Expr x) {
  // Masked logits are common, and many processors take a hundred cycles to underflow.
  Expr vanishes = x.lt(expVanishes);
  return {vanishes.select(0, Exponential::of(vanishes.select(0, x.atMost(expOverflows))).value())};
}

Result exp2(Expr x) {
  Expr vanishes = x.lt(expVanishes * log2e);
  x = vanishes.select(0, x.atMost(expOverflows * log2e));
  Expr shifted = x + roundsToWhole;
  Expr fraction = x - (shifted - roundsToWhole);
  return {vanishes.select(0, Exponential(shifted, fraction * ln2).value())};
}

Result expm1(Expr x) {
  // Beyond this, the smaller of `exp(x)` and 1 is lost in the rounding of the other.
  constexpr double far = 40;
  Exponential e = Exponential::of(x.atLeast(-far).atMost(expOverflows));
  Expr twoToPower = e.scale(x.like(1));
  Expr result = x.gt(far).select(e.value(), twoToPower.fma(e.excess, twoToPower - 1));
  return {x.eq(0).select(x, result)};
}

Result sinh(Expr x) {
  Expr a = x.abs();
  Expr e = Exponential::of(a).value();
  Expr ifFar = (e - x.like(1) / e) * 0.5;
  return {withSignOf(x, a.lt(1).select(oddFit(a, sinhl, 1, /*terms=*/8), ifFar)), a.gt(700)};
}

Result cosh(Expr x) {
  Expr e = Exponential::of(x.abs()).value();
  return {(e + x.like(1) / e) * 0.5, x.abs().gt(700)};
}

Result tanh(Expr x) {
  constexpr double nearBelow = 0.625, isOneFrom = 20;
  Expr a = x.abs().atMost(isOneFrom);
  Expr ifFar = x.like(1) - x.like(2) / (Exponential::of(a * 2).value() + 1);
  return {withSignOf(x, a.lt(nearBelow).select(oddFit(a, tanhl, nearBelow, /*terms=*/12), ifFar))};
}

//===--- Logarithms ---===//

/// `x = 2^exponent * (1 + f)`, where `1 + f` lies in [sqrt(1/2), sqrt(2)). Then
/// `log(1 + f) = 2 atanh(s) = 2 s + s * excess`.
struct Logarithm {
  explicit Logarithm(Expr x) : isOutside(x.lt(DBL_MIN) | ~x.lt(HUGE_VAL)) {
    // The bias keeps the exponent positive, since AVX2 has no signed shift of 64 bits.
    Expr bias = x.like(1).asBits();
    Expr biased = (x.asBits() + (bias - x.like(std::sqrt(0.5)).asBits())) >> mantissaBits;
    f = (x.asBits() + bias - (biased << mantissaBits)).fromBits(x.element()) - 1;
    Expr shifted = (biased + x.like(roundsToWhole).asBits()).fromBits(x.element());
    exponent = shifted - (roundsToWhole + exponentBias);
    s = f / (f + 2);
    excess = s * s * series(s * s, /*terms=*/11, [](int k) { return 2.0 / (2 * k + 3); });
  }

  /// `log(1 + f) - f`
  Expr curve() const { return s * (excess - f); }
  Expr value() const { return exponent.fma(ln2High, f + exponent.fma(ln2Low, curve())); }

  /// With an error near 2^-60.
  Split preciseValue() const {
    Split divisor = exactSum(f.like(2), f);
    Expr remainder = s.fma(-divisor.low, s.fma(-divisor.high, f));
    // 2 remainder / divisor, with the derivative of atanh, is nearly this.
    Expr fromRemainder = remainder * s.fma(s - 1, 1);
    Split whole = exactSum(exponent * ln2High, s + s);
    return exactSum(whole.high, s.fma(excess, exponent.fma(ln2Low, whole.low + fromRemainder)));
  }

  Expr isOutside, exponent, f, s, excess;
};

Result log(Expr x) {
  Logarithm parts(x);
  // Zero is too common to leave to the library.
  return {x.eq(0).select(-HUGE_VAL, parts.value()), parts.isOutside & x.ne(0)};
}

Result log2(Expr x) {
  Logarithm parts(x);
  return {parts.f.fma(log2e, parts.curve() * log2e) + parts.exponent, parts.isOutside};
}

Result log1p(Expr x) {
  Expr sum = x + 1;
  Logarithm parts(sum);
  // What the sum lost to rounding comes back by the derivative.
  Expr lost = x - (sum - 1);
  return {x.eq(0).select(x, parts.value() + lost / sum), parts.isOutside};
}

Result pow(Expr x, Expr y) {
  // The exponent multiplies the logarithm's error.
  constexpr double largestExponent = 64;
  Logarithm parts(x);
  Split logarithm = parts.preciseValue();
  Expr product = y * logarithm.high;
  Expr correction = y.fma(logarithm.low, y.fma(logarithm.high, -product));
  Expr value =
      Exponential::of(product.atLeast(expVanishes).atMost(expOverflows), correction).value();
  return {value, parts.isOutside | ~y.abs().le(largestExponent)};
}

// Where a square overflows, so does the operand of `log1p`, which is then outside its range.

Result asinh(Expr x) {
  Expr square = x * x;
  Result result = log1p(x.abs() + square / (sqrt(square + 1) + 1));
  return {withSignOf(x, result.value), result.isOutside};
}

Result acosh(Expr x) {
  Expr excess = x - 1;
  Result result = log1p(excess + sqrt(excess.fma(excess, excess + excess)));
  return {result.value, result.isOutside | x.lt(1)};
}

Result atanh(Expr x) {
  constexpr double nearBelow = 0.5;
  Expr a = x.abs();
  Result twice = log1p((a + a) / (x.like(1) - a));
  Expr ifNear = oddFit(a, atanhl, nearBelow, /*terms=*/15);
  return {withSignOf(x, a.lt(nearBelow).select(ifNear, twice.value * 0.5)), ~a.lt(1)};
}

//===--- Trigonometry ---===//

/// The sine and cosine of `x - quarters * pi / 2`, which lies within an eighth of a turn.
struct Turn {
  explicit Turn(Expr x) : isOutside(x.abs().gt(0x1p30)) {
    Expr shifted = x.fma(2 / pi, roundsToWhole);
    quarters = shifted.asBits();
    Expr n = shifted - roundsToWhole;
    // The first difference has no digits below the product's last, so their sum splits exactly.
    Expr product = n * -halfPiMiddle;
    auto [r, lostInSum] = exactSum(n.fma(-pi / 2, x), product);
    Expr lost = n.fma(-halfPiLow, lostInSum + n.fma(-halfPiMiddle, -product));

    Expr square = r * -r;
    Expr ofSine = series(square, /*terms=*/8, [](int k) { return overFactorial(2 * k + 3); });
    Expr ofCosine = series(square, /*terms=*/8, [](int k) { return overFactorial(2 * k + 2); });
    sine = x.eq(0).select(x, r + (ofSine * square).fma(r, lost));
    cosine = ofCosine.fma(square, r * -lost) + 1;
  }

  /// `sin(x + further * pi / 2)`
  Expr shiftedSine(int further) const {
    Expr all = quarters + further;
    Expr value = (all & 1).eq(0).select(sine, cosine);
    // Each half turn changes the sign.
    return (value.asBits() ^ (all >> 1 << signBit)).fromBits(value.element());
  }

  Expr isOutside, quarters, sine, cosine;
};

Result sin(Expr x) {
  Turn turn(x);
  return {turn.shiftedSine(0), turn.isOutside};
}

Result cos(Expr x) {
  Turn turn(x);
  return {turn.shiftedSine(1), turn.isOutside};
}

Result tan(Expr x) {
  Turn turn(x);
  return {turn.shiftedSine(0) / turn.shiftedSine(1), turn.isOutside};
}

/// `quarters * pi / 2 - angle`
Expr complement(int quarters, Expr angle) {
  return angle.like(quarters * pi / 2) - (angle - quarters * halfPiMiddle);
}

/// The angle of a point in the first quadrant.
Expr angle(Expr rise, Expr run) {
  Expr isSteep = rise.gt(run);
  Expr slope = isSteep.select(run, rise) / isSteep.select(rise, run);
  Expr shallow = oddFit(slope, atanl, 1, /*terms=*/21);
  return isSteep.select(complement(1, shallow), shallow);
}

Result atan(Expr x) { return {withSignOf(x, angle(x.abs(), x.like(1)))}; }

Result atan2(Expr y, Expr x) {
  Expr acute = angle(y.abs(), x.abs());
  Expr magnitude = x.asBits().lt(0).select(complement(2, acute), acute);
  // Two zeros or two infinities have no slope.
  return {withSignOf(y, magnitude), acute.ne(acute)};
}

/// Near 0, `asin(|x|)`. Further out, `acos(|x|) / 2`.
struct ArcSine {
  explicit ArcSine(Expr x) : isNear(x.abs().le(0.5)) {
    Expr reduced = isNear.select(x.abs(), sqrt(x.abs().fma(-0.5, 0.5)));
    value = oddFit(reduced, asinl, 0.5, /*terms=*/14);
  }

  Expr isNear, value;
};

Result asin(Expr x) {
  auto [isNear, value] = ArcSine(x);
  return {withSignOf(x, isNear.select(value, complement(1, value + value)))};
}

Result acos(Expr x) {
  auto [isNear, value] = ArcSine(x);
  Expr ifFar = x.lt(0).select(complement(2, value + value), value + value);
  return {isNear.select(complement(1, withSignOf(x, value)), ifFar)};
}

//===--- The error function ---===//

/// `erfc(|x|)`, from `exp(a^2) erfc(a) = (1 + p(q)) / (1 + 2a)`, where `q = (a - 4) / (a + 4)`.
Expr tailOfErf(Expr x) {
  constexpr double centre = 4, isZeroFrom = 27.3;
  auto curve = [&](long double q) {
    long double a = centre * (1 + q) / (1 - q);
    long double square = a * a;
    return (1 + 2 * a) * std::exp(square) * (1 + std::fma(a, a, -square)) * std::erfc(a) - 1;
  };
  constexpr double lastQ = (isZeroFrom - centre) / (isZeroFrom + centre);
  Expr a = x.abs().atMost(isZeroFrom);
  Expr shifted = a + centre;
  Expr rough = (a - centre) / shifted;
  // The fit is steep near 0, so the quotient is corrected by its remainder.
  Expr q = rough + rough.fma(-a, (rough + 1).fma(-centre, a)) / shifted;
  Expr p = polynomial(q, fitPolynomial(curve, -1, lastQ, /*terms=*/24));

  Expr exponent = a * -a;
  Exponential e = Exponential::of(exponent, a.fma(-a, -exponent));
  Expr excess = e.excess.fma(p, p) + e.excess;
  Expr twice = a + a;
  Expr reciprocal = x.like(1) / (twice + 1);
  Expr quotient = excess.fma(reciprocal, reciprocal);
  Expr remainder = quotient.fma(-twice, 1) - quotient + excess;
  return e.scale(remainder.fma(reciprocal, quotient));
}

Result erfc(Expr x) {
  Expr tail = tailOfErf(x);
  return {x.lt(0).select(x.like(2) - tail, tail)};
}

Result erf(Expr x) {
  auto curve = [](long double square) {
    return std::erf(std::sqrt(square)) / std::sqrt(square) - 1;
  };
  Expr a = x.abs();
  Expr ifNear = polynomial(a * a, fitPolynomial(curve, 0, 1, /*terms=*/13)).fma(a, a);
  constexpr double isOneFrom = 6;
  return {withSignOf(x, a.lt(1).select(ifNear, x.like(1) - tailOfErf(a.atMost(isOneFrom))))};
}

//===--- Remainders ---===//

/// Exact, since the remainder of a quotient that is right or one too large fits an f64.
Result fmod(Expr x, Expr y) {
  Expr dividend = x.abs(), divisor = y.abs();
  Expr quotient = (dividend / divisor).apply<math::FloorOp>();
  Expr rest = quotient.fma(-divisor, dividend);
  Expr value = withSignOf(x, rest.lt(0).select(rest + divisor, rest));
  return {value, ~quotient.lt(0x1p52) | divisor.eq(HUGE_VAL)};
}

using Formula = Result (*)(ArrayRef<Expr> operands);

template <Result (*function)(Expr)>
Result unary(ArrayRef<Expr> operands) {
  return function(operands[0]);
}

template <Result (*function)(Expr, Expr)>
Result binary(ArrayRef<Expr> operands) {
  return function(operands[0], operands[1]);
}

Formula findFormula(StringRef name) {
  return llvm::StringSwitch<Formula>(name)
      .Case("exp", unary<exp>)
      .Case("exp2", unary<exp2>)
      .Case("expm1", unary<expm1>)
      .Case("sinh", unary<sinh>)
      .Case("cosh", unary<cosh>)
      .Case("tanh", unary<tanh>)
      .Case("log", unary<log>)
      .Case("log2", unary<log2>)
      .Case("log1p", unary<log1p>)
      .Case("pow", binary<pow>)
      .Case("asinh", unary<asinh>)
      .Case("acosh", unary<acosh>)
      .Case("atanh", unary<atanh>)
      .Case("sin", unary<sin>)
      .Case("cos", unary<cos>)
      .Case("tan", unary<tan>)
      .Case("atan", unary<atan>)
      .Case("atan2", binary<atan2>)
      .Case("asin", unary<asin>)
      .Case("acos", unary<acos>)
      .Case("erf", unary<erf>)
      .Case("erfc", unary<erfc>)
      .Case("fmod", binary<fmod>)
      .Default(nullptr);
}

} // namespace

bool hasDoublePrecisionFormula(StringRef name) { return findFormula(name) != nullptr; }

Expr inDoublePrecision(StringRef name, ArrayRef<Expr> operands) {
  Result result = findFormula(name)(operands);
  if (!result.isOutside.value)
    return result.value;
  Code &code = *result.value.code;
  auto byLibm = [&] { return code.targetOps.callLibm(name, operands); };
  return code.unless(result.isOutside, result.value, byLibm);
}

} // namespace tenon::codegen
