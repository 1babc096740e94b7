#include "compiler/codegen/Transcendental.h"

#include "compiler/codegen/Convert.h"
#include "compiler/codegen/Widened.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/IR/Matchers.h"

#include <bit>
#include <cmath>
#include <numbers>

using namespace mlir;

namespace tenon::cpu {
namespace {

// Each polynomial is a minimax fit on the stated interval, highest power first.
Expr polynomial(Expr x, ArrayRef<double> coefficients) {
  Expr sum = x.like(coefficients.consume_front());
  // Two terms at a step halve the latency of a long one. The last step's rounding counts most.
  if (coefficients.size() >= 8)
    for (Expr square = x * x; coefficients.size() > 2; coefficients = coefficients.drop_front(2))
      sum = sum.fma(square, x.like(coefficients[0]).fma(x, coefficients[1]));
  for (double coefficient : coefficients)
    sum = sum.fma(x, coefficient);
  return sum;
}

bool hasAvx512(Expr x) { return x.bits() == 32 && x.code->target.has("avx512vl"); }

// ln 2 in two parts, the first short enough that its multiples are exact.
constexpr double ln2High = 0x1.62e4p-1, ln2Low = std::numbers::ln2 - ln2High;

/// `exp(x + correction) = 2^power * (1 + excess)`, for |x| <= 128.
struct Exponential {
  explicit Exponential(Expr x, Expr correction = {}) {
    constexpr double roundsToWhole = 0x1.8p23;
    Expr shifted = x.fma(std::numbers::log2e, roundsToWhole);
    n = shifted - roundsToWhole;
    power = shifted.asBits() - x.like(roundsToWhole).asBits();
    Expr r = n.fma(-ln2High, x);
    r = correction.value ? r + n.fma(-ln2Low, correction) : n.fma(-ln2Low, r);
    // (exp(r) - 1 - r) / r^2 on [-ln 2 / 2, ln 2 / 2]
    excess =
        polynomial(r, {0.001382174, 0.008368852, 0.04166826, 0.1666652, 0.49999994}).fma(r * r, r);
  }

  /// `value * 2^power`, in two steps that stay in range until the last rounding.
  Expr scale(Expr value) const {
    if (Code &code = *value.code; hasAvx512(value))
      return code.inVectorsOf(16, {value, n}, [&](const Exprs &x) {
        Expr everyLane = code.constant(code.getI16IntegerAttr(-1)),
             currentRounding = code.constant(code.getI32IntegerAttr(4));
        return code.callIntrinsic("llvm.x86.avx512.mask.scalef.ps.512", x[0].type(),
                                  {x[0], x[1], x[0], everyLane, currentRounding});
      });
    auto twoTo = [&](Expr k) { return ((k + 127) << 23).fromBits(value.element()); };
    Expr half = power.apply<arith::ShRSIOp>(1);
    return value * twoTo(half) * twoTo(power - half);
  }

  /// `n` is `power` as a float.
  Expr power, n, excess;
};

Expr exp(Expr x) {
  // Masked logits are common, and many CPUs take a hundred cycles to underflow.
  Expr vanishes = x.lt(-104);
  Exponential e(vanishes.select(0, x.atMost(89)));
  return vanishes.select(0, e.scale(e.excess + 1));
}

Expr log(Expr x) {
  Expr isSubnormal = x.lt(0x1p-126);
  Expr bits = isSubnormal.select(x * 0x1p23, x).asBits();
  Expr exponent = (bits - x.like(std::sqrt(0.5)).asBits()).apply<arith::ShRSIOp>(23);
  Expr f = (bits - (exponent << 23)).fromBits(x.element()) - 1;
  Expr n = isSubnormal.select(exponent - 23, exponent).as<arith::SIToFPOp>(x.element());
  // (log(1 + f) - f) / f^2 on [sqrt(1/2) - 1, sqrt(2) - 1]
  Expr curve = polynomial(f, {-0.076219074, 0.12908173, -0.13244839, 0.14181265, -0.16608757,
                              0.20001999, -0.250016, 0.33333325, -0.49999988});
  Expr result = n.fma(ln2High, n.fma(ln2Low, (curve * f).fma(f, f)));
  result = x.lt(HUGE_VAL).select(result, x);
  return x.le(0).select(x.eq(0).select(x.like(-HUGE_VAL), NAN), result);
}

Expr expm1(Expr x) {
  Exponential e(x.atLeast(-20).atMost(89));
  Expr whole = e.scale(x.like(1));
  // Far out the 1 does not count, and the power of two alone may overflow before the result does.
  Expr result = x.gt(20).select(e.scale(e.excess + 1), whole.fma(e.excess, whole - 1));
  return x.eq(0).select(x, result);
}

Expr log1p(Expr x) {
  // What the sum loses to rounding comes back by the derivative.
  Expr sum = x + 1, rough = log(sum);
  Expr result = rough.abs().lt(HUGE_VAL).select(rough + (x - (sum - 1)) / sum, rough);
  return x.eq(0).select(x, result);
}

Expr sigmoid(Expr x) {
  Expr e = transcendental(EltwiseOpType::Exp, -x.abs(), {});
  return x.lt(0).select(e, 1) / (e + 1);
}

Expr tanh(Expr x) {
  Expr a = x.abs(), square = a * a;
  // (tanh(a) / a - 1) / a^2 on [0, 0.625]
  Expr curve =
      polynomial(square, {-0.005716203, 0.020649709, -0.053743172, 0.13331486, -0.33333284});
  Exponential e(a.atMost(10) * 2);
  Expr far = x.like(1) - x.like(2) / (e.scale(e.excess + 1) + 1);
  return a.lt(0.625).select((curve * square).fma(a, a), far).apply<math::CopySignOp>(x);
}

Expr erf(Expr x) {
  Expr a = x.abs().atMost(4);
  // erf(a) / a - 1 on [0, 0.875]
  Expr near = polynomial(
      a * a, {-0.00060342613, 0.0050014723, -0.026772091, 0.11281961, -0.37612507, 0.12837915});
  // log(erfc(a)) / a on [0.875, 4]
  Exponential e(a * polynomial(a, {0.00021481316, -0.003221855, 0.022912353, -0.105297215,
                                   -0.6356911, -1.1285225}));
  Expr far = x.like(1) - e.scale(e.excess + 1);
  return a.lt(0.875).select(near.fma(a, a), far).apply<math::CopySignOp>(x);
}

/// `exp(a^2) erfc(a)` for `a` in [0, 15), by one short polynomial for each eighth of a binade of
/// `a + 1`. AVX-512 picks a lane's coefficient from 32 in one instruction.
Expr scaledErfcByTable(Expr a) {
  constexpr int pieces = 32, terms = 6;
  std::array<float, pieces> centres;
  std::array<std::array<float, pieces>, terms> coefficients;
  for (int number = 0; number < pieces; ++number) {
    double width = std::ldexp(1, number / 8 - 3), centre = width * (8.5 + number % 8) - 1;
    int slot = std::bit_cast<uint32_t>(float(centre + 1)) >> 20 & (pieces - 1);
    // Newton's divided differences at Chebyshev's nodes, multiplied out.
    std::array<double, terms> nodes, fit;
    for (int i = 0; i < terms; ++i) {
      nodes[i] = width / 2 * std::cos(std::numbers::pi * (i + 0.5) / terms);
      fit[i] = std::exp(std::pow(centre + nodes[i], 2)) * std::erfc(centre + nodes[i]);
    }
    for (int order = 1; order < terms; ++order)
      for (int i = terms - 1; i >= order; --i)
        fit[i] = (fit[i] - fit[i - 1]) / (nodes[i] - nodes[i - order]);
    for (int node = terms - 2; node >= 0; --node)
      for (int i = node; i < terms - 1; ++i)
        fit[i] -= nodes[node] * fit[i + 1];
    centres[slot] = centre;
    for (int i = 0; i < terms; ++i)
      coefficients[i][slot] = fit[i];
  }

  Code &code = *a.code;
  Expr slot = (a + 1).asBits() >> 20;
  auto lookUp = [&](ArrayRef<float> table) {
    VectorType type = code.vectorOf(a.element(), pieces / 2);
    auto half = [&](int start) {
      return code.constant(
          cast<TypedAttr>(DenseElementsAttr::get(type, table.slice(start, pieces / 2))));
    };
    return code.inVectorsOf(pieces / 2, slot, [&](const Exprs &x) {
      return code.callIntrinsic("llvm.x86.avx512.vpermi2var.ps.512", type,
                                {half(0), x[0], half(pieces / 2)});
    });
  };
  Expr offset = a - lookUp(centres), sum = lookUp(coefficients.back());
  for (int i = terms - 2; i >= 0; --i)
    sum = sum.fma(offset, lookUp(coefficients[i]));
  return sum;
}

/// `(1 + excess) exp(a^2) erfc(a)`, from `exp(a^2) erfc(a) = (1 + p(q)) / (1 + 2a)`, where
/// `q = (a - 2) / (a + 2)`.
Expr scaledErfcByDivision(Expr a, Expr excess) {
  Expr twice = a + a, shifted = a + 2, divisor = twice + 1;
  Expr inverse = a.like(1) / (shifted * divisor);
  Expr q = (twice * divisor).fma(inverse, -1);
  Expr p = polynomial(q, {-0.00040254934, -0.0012379249, 0.0013080111, 0.008638093, -0.008053633,
                          -0.054205716, 0.16405348, -0.16603139, -0.092763826, 0.2769784});
  excess = excess.fma(p, p) + excess;
  // The reciprocal is rough, so divide by it and correct by the exact remainder.
  Expr reciprocal = inverse * shifted, quotient = excess.fma(reciprocal, reciprocal);
  Expr remainder = quotient.fma(-twice, 1) - quotient + excess;
  return remainder.fma(reciprocal, quotient);
}

Expr erfc(Expr x) {
  Expr a = x.abs().atMost(10.1), square = a * -a;
  Exponential e(square, a.fma(-a, -square));
  Expr scaled = hasAvx512(a) ? scaledErfcByTable(a) : Expr();
  Expr tail =
      e.scale(scaled.value ? scaled.fma(e.excess, scaled) : scaledErfcByDivision(a, e.excess));
  return x.lt(0).select(x.like(2) - tail, tail);
}

using enum EltwiseOpType;
constexpr Transcendental functions[] = {{Exp, "exp", exp},
                                        {Log, "log", log},
                                        {Tanh, "tanh", tanh},
                                        {Erf, "erf", erf},
                                        {Erfc, "erfc", erfc},
                                        {Sigmoid, "", sigmoid},
                                        {Expm1, "expm1", expm1},
                                        {Log1P, "log1p", log1p},
                                        {Sin, "sin", nullptr, widened::sin},
                                        {Cos, "cos", nullptr, widened::cos},
                                        {Tan, "tan", nullptr, widened::tan},
                                        {Cbrt, "cbrt", nullptr, widened::cbrt},
                                        {Acos, "acos", nullptr, widened::acos},
                                        {Asin, "asin", nullptr, widened::asin},
                                        {Atan, "atan", nullptr, widened::atan},
                                        {Cosh, "cosh", nullptr, widened::cosh},
                                        {Sinh, "sinh", nullptr, widened::sinh},
                                        {Acosh, "acosh", nullptr, widened::acosh},
                                        {Asinh, "asinh", nullptr, widened::asinh},
                                        {Atanh, "atanh", nullptr, widened::atanh},
                                        {Lgamma, "lgamma"},
                                        {Digamma},
                                        {BesselI1E},
                                        {Zeta},
                                        {Polygamma},
                                        {Pow, "pow", nullptr, widened::pow},
                                        {Atan2, "atan2"},
                                        {Remainder, "fmod"}};

} // namespace

const Transcendental *findTranscendental(EltwiseOpType kind) {
  const auto *row = llvm::find_if(functions, [&](auto &function) { return function.kind == kind; });
  return row == std::end(functions) ? nullptr : row;
}

Expr transcendental(EltwiseOpType kind, Expr x, Expr y) {
  const Transcendental &function = *findTranscendental(kind);
  if (function.libm.empty() || (function.onVectors && x.bits() == 32))
    return function.onVectors(x);
  if (APFloat power(0.0); kind == Pow && matchPattern(y.value, m_ConstantFloat(&power))) {
    if (power.isExactlyValue(2) || power.isExactlyValue(3))
      return power.isExactlyValue(2) ? x * x : x * x * x;
  }
  Type f64 = x.code->getF64Type();
  Exprs operands = {convert(x, x.element(), f64)};
  if (info(kind).arity == 2)
    operands.push_back(convert(y, x.element(), f64));
  bool hasFormula = function.widened && x.bits() == 32 && isa<VectorType>(x.type());
  return convert(hasFormula ? function.widened(operands.front(), operands.back())
                            : x.code->callLibm(function.libm, operands),
                 f64, x.element());
}

} // namespace tenon::cpu
