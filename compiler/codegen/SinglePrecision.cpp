#include "compiler/codegen/SinglePrecision.h"

#include "compiler/codegen/Polynomials.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "llvm/ADT/StringSwitch.h"

#include <bit>
#include <cmath>
#include <numbers>

using namespace mlir;

namespace tenon::codegen {
namespace {

constexpr int mantissaBits = 23, exponentBias = 127;
/// ln 2 in two parts, the first short enough that its multiples are exact.
constexpr double ln2High = 0x1.62e4p-1, ln2Low = std::numbers::ln2 - ln2High;
/// From these on, `exp` is infinite or zero in f32.
constexpr double expOverflows = 89, expVanishes = -104;

// Each polynomial is a minimax fit on the stated interval.

/// `exp(x + correction) = 2^power * (1 + excess)`, for |x| <= 128.
struct Exponential {
  explicit Exponential(Expr x, Expr correction = {}) {
    setPower(x.fma(std::numbers::log2e, roundsToWhole));
    Expr rest = floatPower.fma(-ln2High, x);
    setRest(correction.value ? rest + floatPower.fma(-ln2Low, correction)
                             : floatPower.fma(-ln2Low, rest));
  }

  static Exponential powerOfTwo(Expr x) {
    Exponential e;
    e.setPower(x + roundsToWhole);
    e.setRest((x - e.floatPower) * std::numbers::ln2);
    return e;
  }

  /// `value * 2^power`
  Expr scale(Expr value) const {
    if (auto ldexp = value.code->targetOps.ldexp)
      return ldexp(value, floatPower);
    // In two steps, which stay in range until the last rounding.
    auto twoTo = [&](Expr k) {
      return ((k + exponentBias) << mantissaBits).fromBits(value.element());
    };
    Expr half = power.apply<arith::ShRSIOp>(1);
    return value * twoTo(half) * twoTo(power - half);
  }

  Expr value() const { return scale(excess + 1); }

  Expr power, floatPower, excess;

private:
  /// Adding this leaves the nearest integer in a number's low bits.
  static constexpr double roundsToWhole = 0x1.8p23;

  Exponential() = default;

  void setPower(Expr shifted) {
    floatPower = shifted - roundsToWhole;
    power = shifted.asBits() - shifted.like(roundsToWhole).asBits();
  }

  /// `r` is what is left of the exponent beside `power * ln 2`.
  void setRest(Expr r) {
    // (exp(r) - 1 - r) / r^2 on [-ln 2 / 2, ln 2 / 2]
    Expr curve = polynomial(r, {0.001382174, 0.008368852, 0.04166826, 0.1666652, 0.49999994});
    excess = curve.fma(r * r, r);
  }
};

Expr exp(Expr x) {
  // Masked logits are common, and many processors take a hundred cycles to underflow.
  Expr vanishes = x.lt(expVanishes);
  Exponential e(vanishes.select(0, x.atMost(expOverflows)));
  return vanishes.select(0, e.value());
}

Expr exp2(Expr x) {
  Expr vanishes = x.lt(expVanishes * std::numbers::log2e);
  Expr bounded = vanishes.select(0, x.atMost(expOverflows * std::numbers::log2e));
  return vanishes.select(0, Exponential::powerOfTwo(bounded).value());
}

Expr expm1(Expr x) {
  // Beyond this, the smaller of `exp(x)` and 1 is lost in the rounding of the other.
  constexpr double far = 20;
  Exponential e(x.atLeast(-far).atMost(expOverflows));
  Expr twoToPower = e.scale(x.like(1));
  // Far out, the power of two alone may overflow before the result does.
  Expr isFar = x.gt(far);
  Expr ifFar = e.value();
  Expr ifNear = twoToPower.fma(e.excess, twoToPower - 1);
  Expr result = isFar.select(ifFar, ifNear);
  return x.eq(0).select(x, result);
}

/// To the base 2 or e.
Expr logarithm(Expr x, bool isBinary) {
  // x = 2^n * (1 + f), where 1 + f lies in [sqrt(1/2), sqrt(2)).
  Expr isSubnormal = x.lt(0x1p-126);
  Expr bits = isSubnormal.select(x * 0x1p23, x).asBits();
  Expr exponent = (bits - x.like(std::sqrt(0.5)).asBits()).apply<arith::ShRSIOp>(mantissaBits);
  Expr f = (bits - (exponent << mantissaBits)).fromBits(x.element()) - 1;
  Expr n = isSubnormal.select(exponent - mantissaBits, exponent).as<arith::SIToFPOp>(x.element());

  // (log(1 + f) - f) / f^2 on [sqrt(1/2) - 1, sqrt(2) - 1]
  Expr curve = polynomial(f, {-0.076219074, 0.12908173, -0.13244839, 0.14181265, -0.16608757,
                              0.20001999, -0.250016, 0.33333325, -0.49999988});
  Expr ofMantissa = (curve * f).fma(f, f);
  Expr result =
      isBinary ? ofMantissa.fma(std::numbers::log2e, n) : n.fma(ln2High, n.fma(ln2Low, ofMantissa));

  result = x.lt(HUGE_VAL).select(result, x);
  Expr isOutside = x.le(0);
  Expr ifOutside = x.eq(0).select(x.like(-HUGE_VAL), NAN);
  return isOutside.select(ifOutside, result);
}

Expr log(Expr x) { return logarithm(x, /*isBinary=*/false); }
Expr log2(Expr x) { return logarithm(x, /*isBinary=*/true); }

Expr log1p(Expr x) {
  Expr sum = x + 1;
  Expr rough = log(sum);
  Expr isFinite = rough.abs().lt(HUGE_VAL);
  // What the sum lost to rounding comes back by the derivative.
  Expr lost = x - (sum - 1);
  Expr result = isFinite.select(rough + lost / sum, rough);
  return x.eq(0).select(x, result);
}

Expr tanh(Expr x) {
  constexpr double nearBelow = 0.625, isOneFrom = 10;
  Expr a = x.abs();
  Expr square = a * a;
  // (tanh(a) / a - 1) / a^2 on [0, 0.625]
  Expr curve =
      polynomial(square, {-0.005716203, 0.020649709, -0.053743172, 0.13331486, -0.33333284});
  Exponential e(a.atMost(isOneFrom) * 2);
  Expr ifFar = x.like(1) - x.like(2) / (e.value() + 1);
  Expr isNear = a.lt(nearBelow);
  Expr ifNear = (curve * square).fma(a, a);
  return isNear.select(ifNear, ifFar).apply<math::CopySignOp>(x);
}

Expr erf(Expr x) {
  constexpr double nearBelow = 0.875, isOneFrom = 4;
  Expr a = x.abs().atMost(isOneFrom);
  // erf(a) / a - 1 on [0, 0.875]
  Expr nearCurve = polynomial(
      a * a, {-0.00060342613, 0.0050014723, -0.026772091, 0.11281961, -0.37612507, 0.12837915});
  // log(erfc(a)) / a on [0.875, 4]
  Expr farCurve = polynomial(
      a, {0.00021481316, -0.003221855, 0.022912353, -0.105297215, -0.6356911, -1.1285225});
  Expr ifFar = x.like(1) - Exponential(a * farCurve).value();
  Expr isNear = a.lt(nearBelow);
  Expr ifNear = nearCurve.fma(a, a);
  return isNear.select(ifNear, ifFar).apply<math::CopySignOp>(x);
}

/// `exp(a^2) erfc(a)` for `a` in [0, 15), as one short polynomial on each of 32 intervals: the
/// eighths of the four binades of `a + 1`.
struct ScaledErfcTable {
  static constexpr int intervals = TargetOps::lookUpSize, terms = 6;
  /// Leaves the exponent and the first three bits of the mantissa, whose last five name a slot.
  static constexpr int slotShift = mantissaBits - 3;

  ScaledErfcTable() {
    for (int number = 0; number < intervals; ++number) {
      int binade = number / 8, eighth = number % 8;
      double width = std::ldexp(1, binade - 3);
      double centre = width * (8.5 + eighth) - 1;
      int slot = (std::bit_cast<uint32_t>(float(centre + 1)) >> slotShift) % intervals;
      centres[slot] = centre;
      auto scaledErfc = [&](long double offset) {
        return std::exp(std::pow(centre + offset, 2)) * std::erfc(centre + offset);
      };
      Coefficients fitted = fitPolynomial(scaledErfc, -width / 2, width / 2, terms);
      for (int power = 0; power < terms; ++power)
        coefficients[power][slot] = float(fitted[terms - 1 - power]);
    }
  }

  Expr evaluate(Expr a) const {
    auto lookUp = a.code->targetOps.lookUp;
    Expr slot = (a + 1).asBits() >> slotShift;
    Expr offset = a - lookUp(centres, slot);
    Expr sum = lookUp(coefficients.back(), slot);
    for (int power = terms - 2; power >= 0; --power)
      sum = sum.fma(offset, lookUp(coefficients[power], slot));
    return sum;
  }

  std::array<float, intervals> centres;
  std::array<std::array<float, intervals>, terms> coefficients;
};

/// `(1 + excess) exp(a^2) erfc(a)`
Expr scaledErfcByTable(Expr a, Expr excess) {
  Expr scaled = ScaledErfcTable().evaluate(a);
  return scaled.fma(excess, scaled);
}

/// The same, from `exp(a^2) erfc(a) = (1 + p(q)) / (1 + 2a)`, where `q = (a - 2) / (a + 2)`.
Expr scaledErfcByDivision(Expr a, Expr excess) {
  Expr twice = a + a;
  Expr shifted = a + 2;
  Expr divisor = twice + 1;
  // One division serves both quotients.
  Expr inverse = a.like(1) / (shifted * divisor);
  Expr q = (twice * divisor).fma(inverse, -1);
  Expr p = polynomial(q, {-0.00040254934, -0.0012379249, 0.0013080111, 0.008638093, -0.008053633,
                          -0.054205716, 0.16405348, -0.16603139, -0.092763826, 0.2769784});
  excess = excess.fma(p, p) + excess;
  // The reciprocal is rough, so divide by it and correct by the exact remainder.
  Expr reciprocal = inverse * shifted;
  Expr quotient = excess.fma(reciprocal, reciprocal);
  Expr remainder = quotient.fma(-twice, 1) - quotient + excess;
  return remainder.fma(reciprocal, quotient);
}

Expr erfc(Expr x) {
  constexpr double isZeroFrom = 10.1;
  Expr a = x.abs().atMost(isZeroFrom);
  Expr exponent = a * -a;
  Expr roundingError = a.fma(-a, -exponent);
  Exponential e(exponent, roundingError);
  bool hasTables = x.code->targetOps.lookUp != nullptr;
  Expr scaled = hasTables ? scaledErfcByTable(a, e.excess) : scaledErfcByDivision(a, e.excess);
  Expr tail = e.scale(scaled);
  return x.lt(0).select(x.like(2) - tail, tail);
}

} // namespace

SinglePrecisionFormula findSinglePrecisionFormula(StringRef name) {
  return llvm::StringSwitch<SinglePrecisionFormula>(name)
      .Case("exp", exp)
      .Case("exp2", exp2)
      .Case("expm1", expm1)
      .Case("log", log)
      .Case("log2", log2)
      .Case("log1p", log1p)
      .Case("tanh", tanh)
      .Case("erf", erf)
      .Case("erfc", erfc)
      .Default(nullptr);
}

} // namespace tenon::codegen
