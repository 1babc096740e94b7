#include "compiler/codegen/ComplexMath.h"

#include "compiler/codegen/Transcendental.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "llvm/ADT/StringSwitch.h"

#include <cmath>

using namespace mlir;

namespace tenon::codegen {
namespace {

/// In f64.
struct Parts {
  static Parts of(ComplexExpr z) {
    Type f64 = z.re.code->getF64Type();
    return {z.re.as<arith::ExtFOp>(f64), z.im.as<arith::ExtFOp>(f64)};
  }

  Expr roundedLike(ComplexExpr z) const {
    Type part = z.re.element();
    return makeComplex(re.as<arith::TruncFOp>(part), im.as<arith::TruncFOp>(part));
  }

  Expr re, im;
};

Parts select(Expr condition, Parts ifTrue, Parts ifFalse) {
  return {condition.select(ifTrue.re, ifFalse.re), condition.select(ifTrue.im, ifFalse.im)};
}

/// Takes `special` in the lanes that need it, and computes it only if there are any.
Parts unless(Expr isSpecial, Parts value, function_ref<Parts()> special) {
  Exprs result = isSpecial.code->unless(isSpecial, Exprs{value.re, value.im}, [&] {
    auto [re, im] = special();
    return Exprs{re, im};
  });
  return {result[0], result[1]};
}

Expr isInfinite(Expr x) { return x.abs().eq(HUGE_VAL); }
Expr isFinite(Expr x) { return x.abs().lt(HUGE_VAL); }

Expr squaredMagnitude(Parts z) { return z.re.fma(z.re, z.im * z.im); }
/// Whether the squared magnitude has neither overflowed nor lost digits.
Expr isSafe(Expr square) { return square.gt(1e-280) & square.lt(1e280); }

/// What C defines where the formula gives NaN for both parts: see `divideComplex` in runtime/ops.
Parts specialQuotient(Parts x, Parts y, Parts formula) {
  auto direction = [](Parts z) {
    auto unit = [](Expr part) {
      return withSignOf(part, isInfinite(part).select(part.like(1), 0));
    };
    return Parts{unit(z.re), unit(z.im)};
  };
  auto timesConjugate = [](Parts p, Parts q, double scale) {
    return Parts{(p.re * q.re + p.im * q.im) * scale, (p.im * q.re - p.re * q.im) * scale};
  };
  auto isAnyInfinite = [](Parts z) { return isInfinite(z.re) | isInfinite(z.im); };
  auto areFinite = [](Parts z) { return isFinite(z.re) & isFinite(z.im); };
  Expr infinity = withSignOf(y.re, y.re.like(HUGE_VAL));
  Parts result =
      select(isAnyInfinite(y) & areFinite(x), timesConjugate(x, direction(y), 0), formula);
  result =
      select(isAnyInfinite(x) & areFinite(y), timesConjugate(direction(x), y, HUGE_VAL), result);
  return select(y.re.eq(0) & y.im.eq(0), {infinity * x.re, infinity * x.im}, result);
}

struct Result {
  Parts value;
  /// The other lanes are left to C's library.
  Expr isOrdinary;
};

/// Below this, `exp` and `cosh` do not overflow even when squared.
constexpr double moderate = 300;

Result exp(Parts z) {
  Expr size = transcendental("exp", z.re);
  return {{size * transcendental("cos", z.im), size * transcendental("sin", z.im)},
          z.re.lt(moderate) & z.re.gt(-2 * moderate) & isFinite(z.im)};
}

Result log(Parts z) {
  Expr square = squaredMagnitude(z);
  // What the square has lost comes back by the derivative. Near 1 that is all of the result.
  Expr lost = z.im.fma(z.im, z.re.fma(z.re, -square));
  Expr twice = transcendental("log", square) + lost / square;
  return {{twice * 0.5, transcendental("atan2", {z.im, z.re})}, isSafe(square)};
}

Result sqrt(Parts z) {
  Expr square = squaredMagnitude(z);
  Expr greater = sqrt((z.re.abs() + sqrt(square)) * 0.5);
  Expr lesser = z.im.abs() / (greater + greater);
  Expr isLeft = z.re.lt(0);
  return {{isLeft.select(lesser, greater), withSignOf(z.im, isLeft.select(greater, lesser))},
          isSafe(square)};
}

/// The circular functions of one part, and the hyperbolic ones of the other.
struct Waves {
  Waves(Expr circular, Expr hyperbolic)
      : sin(transcendental("sin", circular)), cos(transcendental("cos", circular)),
        sinh(transcendental("sinh", hyperbolic)), cosh(transcendental("cosh", hyperbolic)),
        isOrdinary(isFinite(circular) & hyperbolic.abs().lt(moderate)) {}

  Expr sin, cos, sinh, cosh, isOrdinary;
};

Result sin(Parts z) {
  Waves w(z.re, z.im);
  return {{w.sin * w.cosh, w.cos * w.sinh}, w.isOrdinary};
}

Result cos(Parts z) {
  Waves w(z.re, z.im);
  return {{w.cos * w.cosh, -(w.sin * w.sinh)}, w.isOrdinary};
}

Result tanh(Parts z) {
  Waves w(z.im, z.re);
  Expr divisor = squaredMagnitude({w.sinh, w.cos});
  return {{w.sinh * w.cosh / divisor, w.sin * w.cos / divisor}, w.isOrdinary};
}

} // namespace

Expr complexProduct(ComplexExpr lhs, ComplexExpr rhs) {
  Parts x = Parts::of(lhs), y = Parts::of(rhs);
  return Parts{x.re * y.re - x.im * y.im, x.re * y.im + x.im * y.re}.roundedLike(lhs);
}

/// Smith's method, step for step as in the host library.
Expr complexQuotient(ComplexExpr lhs, ComplexExpr rhs) {
  Parts x = Parts::of(lhs), y = Parts::of(rhs);
  Expr isSteep = y.re.abs().lt(y.im.abs());
  auto [a, b] = select(isSteep, {x.im, -x.re}, x);
  auto [c, d] = select(isSteep, {y.im, -y.re}, y);
  Expr most = a.abs() + b.abs() + c.abs();
  Expr isTiny = c.abs().lt(0x1p-900) & most.lt(0x1p800);
  Expr scale = most.gt(0x1p1022).select(0.25, isTiny.select(most.like(0x1p200), 1));
  Expr ratio = d / c;
  Expr divisor = c * scale + d * scale * ratio;
  Parts quotient{(a * scale + b * scale * ratio) / divisor,
                 (b * scale - a * scale * ratio) / divisor};
  Expr isLost = quotient.re.ne(quotient.re) & quotient.im.ne(quotient.im);
  return unless(isLost, quotient, [&] { return specialQuotient(x, y, quotient); }).roundedLike(lhs);
}

Expr magnitudeOf(ComplexExpr given) {
  Parts z = Parts::of(given);
  Expr square = squaredMagnitude(z);
  Expr root = sqrt(square);
  Expr isSpecial = ~isSafe(square) & (z.re.ne(0) | z.im.ne(0));
  auto byLibrary = [&] { return Parts{transcendental("hypot", {z.re, z.im}), root}; };
  return unless(isSpecial, {root, root}, byLibrary).re.as<arith::TruncFOp>(given.re.element());
}

Expr complexFunction(StringRef name, ComplexExpr given) {
  auto formula = llvm::StringSwitch<Result (*)(Parts)>(name)
                     .Case("exp", exp)
                     .Case("log", log)
                     .Case("sqrt", sqrt)
                     .Case("sin", sin)
                     .Case("cos", cos)
                     .Case("tanh", tanh)
                     .DefaultUnreachable("the function has no formula");
  Parts z = Parts::of(given);
  Result result = formula(z);
  auto byLibrary = [&] {
    Exprs parts = z.re.code->targetOps.callComplexLibm("c" + name.str(), z.re, z.im);
    return Parts{parts[0], parts[1]};
  };
  return unless(~result.isOrdinary, result.value, byLibrary).roundedLike(given);
}

} // namespace tenon::codegen
