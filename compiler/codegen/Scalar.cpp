// `bodyOf` has one case for each op, and is all that a new op needs in codegen/. An op with no
// formula for its type runs in the host library.
#include "compiler/codegen/Scalar.h"

#include "compiler/codegen/ComplexMath.h"
#include "compiler/codegen/Special.h"
#include "compiler/codegen/Transcendental.h"
#include "compiler/support/Constants.h"
#include "compiler/ttir/ir/Ops.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Math/IR/Math.h"

using namespace mlir;

namespace tenon::codegen {
namespace {

using enum EltwiseOpType;

/// What a formula is given.
struct Args {
  /// The operands, as many as the op has.
  Expr x, y, z;
  /// The type of the last one in the tensor.
  Type element;
  /// For its attributes and its result's type.
  ElementwiseOp op;

  bool isSigned() const { return info(element).isSigned(); }
  Type resultElement() const { return elementOf(op->getResult(0)); }
  /// `lhs < rhs` for integers of this type.
  Expr less(Expr lhs, Expr rhs) const { return isSigned() ? lhs.lt(rhs) : lhs.below(rhs); }
};

using Formula = Expr (*)(Args);

/// How to compute an op. The first formula that fits the operands' type is used.
struct Body {
  /// Is given the operands as they are held, so narrow floats are still integers.
  Formula onAnyType = nullptr;
  /// Is given f32 or f64. Narrower floats are widened before it, and rounded after it.
  Formula onFloats = nullptr;
  Formula onIntegers = nullptr;
  /// For both floats and integers.
  Formula onReals = nullptr;
  /// A unary op is given `x` twice.
  Expr (*onComplex)(ComplexExpr x, ComplexExpr y) = nullptr;
  /// The function of C's math library that is the op on floats, or else that its formula calls.
  StringLiteral libm = "";
  /// In simple instructions. With `libm`, the cost is that function's instead.
  int cost = 1;
};

/// Divisions, square roots and 64-bit products.
constexpr int slowCost = 8;
/// The functions of Special.h.
constexpr int specialCost = 256, zetaCost = 2048;
/// To widen and round a float that is narrower than f32.
constexpr int conversionCost = 16;

//===--- Floats ---===//

Expr floatSign(Args a) {
  Expr isPositive = a.x.gt(0);
  Expr isNegative = a.x.lt(0);
  // A zero keeps its sign, and a NaN stays one.
  return isPositive.select(1, isNegative.select(-1, a.x));
}

Expr floatExtreme(EltwiseOpType kind, Expr x, Expr y) {
  bool isMaximum = kind == Maximum;
  if (matchPattern(x.value, m_Constant()))
    std::swap(x, y);
  APFloat bound(0.0);
  bool isConstant = matchPattern(y.value, m_ConstantFloat(&bound));
  if (!isConstant || bound.isNaN())
    return isMaximum ? x.apply<arith::MaximumFOp>(y) : x.apply<arith::MinimumFOp>(y);

  // Against a number, one instruction will do, unless that is the zero which must beat the other.
  bool winsTies = isMaximum ? bound.isPosZero() : bound.isNegZero();
  if (!winsTies)
    return isMaximum ? x.atLeast(y) : x.atMost(y);
  Expr takesBound = isMaximum ? x.le(y) : x.ge(y);
  return takesBound.select(y, x);
}

/// `exp(-|x|)` cannot overflow.
Expr sigmoid(Args a) {
  Expr e = transcendental("exp", -a.x.abs());
  Expr numerator = a.x.lt(0).select(e, 1);
  return numerator / (e + 1);
}

Expr floatPower(Args a) {
  APFloat exponent(0.0);
  bool isConstant = matchPattern(a.y.value, m_ConstantFloat(&exponent));
  if (isConstant && exponent.isExactlyValue(2))
    return a.x * a.x;
  if (isConstant && exponent.isExactlyValue(3))
    return a.x * a.x * a.x;
  return transcendental("pow", {a.x, a.y});
}

/// For a narrow float the sum is rounded to odd in f64, so that the two roundings act as one.
Expr fusedMultiplyAdd(Args a) {
  if (!isNarrowFloat(a.element))
    return a.x.fma(a.y, a.z);
  Type f64 = a.x.code->getF64Type();
  auto widen = [&](Expr x) { return x.as<arith::ExtFOp>(f64); };
  Expr product = widen(a.x) * widen(a.y);
  Expr addend = widen(a.z);
  Expr sum = product + addend;
  Expr fromAddend = sum - product;
  Expr lost = (product - (sum - fromAddend)) + (addend - fromAddend);
  Expr bits = sum.asBits();
  Expr towardsZero = (bits ^ lost.asBits()).lt(0).select(bits - 1, bits);
  Expr odd = lost.abs().gt(0).select(towardsZero | 1, bits);
  return convert(odd.fromBits(f64), f64, a.element);
}

//===--- Integers ---===//

/// `y`, or 1 for the two divisions that would trap: by zero, and of the least integer by -1.
Expr safeDivisor(const Args &a, Expr isByZero) {
  if (!a.isSigned())
    return isByZero.select(1, a.y);
  Expr least = a.x.code->constant(a.x.type(), APInt::getSignMask(a.x.bits()));
  Expr overflows = a.y.eq(-1) & a.x.eq(least);
  return (isByZero | overflows).select(1, a.y);
}

Expr integerQuotient(Args a) {
  Expr isByZero = a.y.eq(0);
  Expr divisor = safeDivisor(a, isByZero);
  Expr quotient = a.isSigned() ? a.x / divisor : a.x.apply<arith::DivUIOp>(divisor);
  return isByZero.select(-1, quotient);
}

Expr integerRemainder(Args a) {
  Expr isByZero = a.y.eq(0);
  Expr divisor = safeDivisor(a, isByZero);
  Expr remainder =
      a.isSigned() ? a.x.apply<arith::RemSIOp>(divisor) : a.x.apply<arith::RemUIOp>(divisor);
  return isByZero.select(a.x, remainder);
}

Expr integerPower(Args a) {
  Code &code = *a.x.code;
  auto squareAndMultiply = [](Expr, const Exprs &state) -> Exprs {
    Expr power = state[0], base = state[1], exponent = state[2];
    Expr isOdd = (exponent & 1).ne(0);
    return {isOdd.select(power * base, power), base * base, exponent >> 1};
  };
  Exprs start = {a.x.like(1), a.x, a.y};
  Expr power = code.loop(code.integer(0), code.integer(a.x.bits()), start, squareAndMultiply)[0];
  if (!a.isSigned())
    return power;
  Expr isFraction = a.y.lt(0) & a.x.abs().ne(1);
  return isFraction.select(0, power);
}

Expr integerSign(Args a) {
  return a.isSigned() ? a.x.atLeast(-1).atMost(1) : a.x.ne(0).resize(a.x.bits());
}

Expr arithmeticRightShift(Args a) {
  Expr count = a.y.apply<arith::MinUIOp>(int64_t{a.x.bits()} - 1);
  return a.x.apply<arith::ShRSIOp>(count);
}

/// TOSA's `apply_scale` on i64.
Expr wideScale(Expr value, Expr multiplier, Expr shift, bool doubleRound) {
  shift = shift & 63;
  Expr product = value * multiplier;
  Expr half = (shift.like(1) << shift) >> 1;
  if (doubleRound) {
    Expr nudge = shift.gt(31).select(shift.like(1 << 30), 0);
    half = product.lt(0).select(half - nudge, half + nudge);
  }
  return (product + half).apply<arith::ShRSIOp>(shift);
}

Expr applyScale(const Args &a, bool doubleRound) {
  auto scale = [&](function_ref<Expr(Expr)> widen) {
    return wideScale(widen(a.x), widen(a.y), widen(a.z), doubleRound);
  };
  bool hasPairs = isa<VectorType>(a.x.type()) && a.x.lanes() > 1 && a.x.bits() == 32;
  if (!hasPairs) {
    Expr wide = scale([](Expr x) { return x.resize(64, /*isSigned=*/true); });
    return wide.resize(a.x.bits());
  }

  // A pair of lanes is one i64, so the even lanes and then the odd ones widen where they lie.
  Code &code = *a.x.code;
  auto scaleHalf = [&](int64_t bitsAbove) {
    Expr wide = scale([&](Expr x) {
      Expr pairs = x.regroup(code.getI64Type());
      return (pairs << bitsAbove).apply<arith::ShRSIOp>(32);
    });
    return wide.regroup(code.getI32Type());
  };
  Expr even = scaleHalf(32);
  Expr odd = scaleHalf(0);
  int64_t lanes = a.x.lanes();
  return code.shuffle(even, odd, lanes,
                      [&](int64_t lane) { return lane % 2 == 0 ? lane : lanes + lane - 1; });
}

//===--- Complex numbers ---===//

/// They are ordered by their real parts first.
template <Expr (Expr::*compare)(const Operand &) const>
Expr complexOrder(ComplexExpr x, ComplexExpr y) {
  Expr isTied = x.re.eq(y.re);
  Expr byImag = (x.im.*compare)(y.im);
  Expr byReal = (x.re.*compare)(y.re);
  return isTied.select(byImag, byReal);
}

//===--- Any type ---===//

Expr clamp(Args a) {
  auto [min, max] = cast<ttir::ClampOp>(a.op.getOperation()).getBounds();
  auto bound = [&](TypedAttr value) { return a.x.code->constant(a.x.type(), scalarBits(value)); };
  Expr raised = scalarBody(Maximum, a.element, {a.x, bound(min)});
  return scalarBody(Minimum, a.element, {raised, bound(max)});
}

template <class Op>
Expr unary(Args a) {
  return a.x.apply<Op>();
}

//===--- The ops ---===//

Body bodyOf(EltwiseOpType kind) {
  using C = ComplexExpr;
  switch (kind) {
  // Arithmetic.
  case Abs:
    return {.onFloats = [](Args a) { return a.x.abs(); },
            .onIntegers = [](Args a) { return a.isSigned() ? a.x.abs() : a.x; },
            .onComplex = [](C x, C) { return magnitudeOf(x); }};
  case Neg:
    return {.onReals = [](Args a) { return -a.x; },
            .onComplex = [](C x, C) { return makeComplex(-x.re, -x.im); }};
  case Sign:
    return {.onFloats = floatSign, .onIntegers = integerSign};
  case Square:
    return {.onReals = [](Args a) { return a.x * a.x; }, .onComplex = complexProduct};
  case Add:
    return {.onFloats = [](Args a) { return a.x + a.y; },
            .onIntegers = [](Args a) { return a.x.bits() == 1 ? a.x | a.y : a.x + a.y; },
            .onComplex = [](C x, C y) { return makeComplex(x.re + y.re, x.im + y.im); }};
  case Subtract:
    return {.onReals = [](Args a) { return a.x - a.y; },
            .onComplex = [](C x, C y) { return makeComplex(x.re - y.re, x.im - y.im); }};
  case Multiply:
    return {.onReals = [](Args a) { return a.x * a.y; }, .onComplex = complexProduct};
  case Fma:
    return {.onFloats = fusedMultiplyAdd};
  case Div:
    return {.onFloats = [](Args a) { return a.x / a.y; },
            .onIntegers = integerQuotient,
            .onComplex = complexQuotient,
            .cost = slowCost};
  case Remainder:
    return {.onIntegers = integerRemainder, .libm = "fmod"};
  case Pow:
    return {.onFloats = floatPower, .onIntegers = integerPower, .libm = "pow"};
  case Sqrt:
    return {.onFloats = unary<math::SqrtOp>,
            .onComplex = [](C x, C) { return complexFunction("sqrt", x); },
            .cost = slowCost};
  case Rsqrt:
    return {.onFloats = [](Args a) { return a.x.like(1) / a.x.apply<math::SqrtOp>(); },
            .cost = slowCost};
  case ApplyScale:
    return {.onIntegers = [](Args a) { return applyScale(a, /*doubleRound=*/false); },
            .cost = slowCost};
  case ApplyScaleDoubleRound:
    return {.onIntegers = [](Args a) { return applyScale(a, /*doubleRound=*/true); },
            .cost = slowCost};

  // Rounding and casts.
  case Ceil:
    return {.onFloats = unary<math::CeilOp>};
  case Floor:
    return {.onFloats = unary<math::FloorOp>};
  case Round:
    return {.onFloats = unary<math::RoundEvenOp>};
  case RoundAway:
    return {.onFloats = unary<math::RoundOp>};
  case Typecast:
    return {.onAnyType = [](Args a) { return convert(a.x, a.element, a.resultElement()); }};
  case BitcastConvert:
    return {.onAnyType = [](Args a) { return a.x.fromBits(registerType(a.resultElement())); }};
  case Real:
    return {.onFloats = [](Args a) { return a.x; }, .onComplex = [](C x, C) { return x.re; }};
  case Imag:
    return {.onFloats = [](Args a) { return a.x.like(0); },
            .onComplex = [](C x, C) { return x.im; }};
  case Complex:
    return {.onFloats = [](Args a) { return makeComplex(a.x, a.y); }};

  // Comparisons and choices.
  case Isfinite:
    return {.onFloats = [](Args a) { return a.x.abs().lt(HUGE_VAL); }};
  case Eq:
    return {.onReals = [](Args a) { return a.x.eq(a.y); },
            .onComplex = [](C x, C y) { return x.re.eq(y.re) & x.im.eq(y.im); }};
  case Ne:
    return {.onReals = [](Args a) { return a.x.ne(a.y); },
            .onComplex = [](C x, C y) { return x.re.ne(y.re) | x.im.ne(y.im); }};
  case Lt:
    return {.onFloats = [](Args a) { return a.x.lt(a.y); },
            .onIntegers = [](Args a) { return a.less(a.x, a.y); },
            .onComplex = complexOrder<&Expr::lt>};
  case Le:
    return {.onFloats = [](Args a) { return a.x.le(a.y); },
            .onIntegers = [](Args a) { return ~a.less(a.y, a.x); },
            .onComplex = complexOrder<&Expr::le>};
  case Gt:
    return {.onFloats = [](Args a) { return a.x.gt(a.y); },
            .onIntegers = [](Args a) { return a.less(a.y, a.x); },
            .onComplex = complexOrder<&Expr::gt>};
  case Ge:
    return {.onFloats = [](Args a) { return a.x.ge(a.y); },
            .onIntegers = [](Args a) { return ~a.less(a.x, a.y); },
            .onComplex = complexOrder<&Expr::ge>};
  case Maximum:
    return {
        .onFloats = [](Args a) { return floatExtreme(Maximum, a.x, a.y); },
        .onIntegers = [](Args a) { return a.less(a.x, a.y).select(a.y, a.x); },
        .onComplex = [](C x, C y) { return complexOrder<&Expr::gt>(x, y).select(x.bits, y.bits); }};
  case Minimum:
    return {
        .onFloats = [](Args a) { return floatExtreme(Minimum, a.x, a.y); },
        .onIntegers = [](Args a) { return a.less(a.y, a.x).select(a.y, a.x); },
        .onComplex = [](C x, C y) { return complexOrder<&Expr::lt>(x, y).select(x.bits, y.bits); }};
  case Clamp:
    return {.onAnyType = clamp};
  case Where:
    return {.onAnyType = [](Args a) { return a.x.select(a.y, a.z); }};

  // Bits. A shift by the width or more leaves none of them.
  case BitwiseNot:
    return {.onIntegers = [](Args a) { return ~a.x; }};
  case BitwiseAnd:
    return {.onIntegers = [](Args a) { return a.x & a.y; }};
  case BitwiseOr:
    return {.onIntegers = [](Args a) { return a.x | a.y; }};
  case BitwiseXor:
    return {.onIntegers = [](Args a) { return a.x ^ a.y; }};
  case Popcount:
    return {.onIntegers = unary<math::CtPopOp>};
  case LeadingZeros:
    return {.onIntegers = unary<math::CountLeadingZerosOp>};
  case LogicalLeftShift:
    return {.onIntegers = [](Args a) { return a.y.below(a.x.bits()).select(a.x << a.y, 0); }};
  case LogicalRightShift:
    return {.onIntegers = [](Args a) { return a.y.below(a.x.bits()).select(a.x >> a.y, 0); }};
  case RightShift:
    return {.onIntegers = arithmeticRightShift};

  // Transcendental functions.
  case Sigmoid:
    return {.onFloats = sigmoid, .libm = "exp"};
  case Exp:
    return {.onComplex = [](C x, C) { return complexFunction("exp", x); }, .libm = "exp"};
  case Exp2:
    return {.libm = "exp2"};
  case Expm1:
    return {.libm = "expm1"};
  case Log:
    return {.onComplex = [](C x, C) { return complexFunction("log", x); }, .libm = "log"};
  case Log2:
    return {.libm = "log2"};
  case Log1P:
    return {.libm = "log1p"};
  case Cbrt:
    return {.libm = "cbrt"};
  case Sin:
    return {.onComplex = [](C x, C) { return complexFunction("sin", x); }, .libm = "sin"};
  case Cos:
    return {.onComplex = [](C x, C) { return complexFunction("cos", x); }, .libm = "cos"};
  case Tan:
    return {.libm = "tan"};
  case Asin:
    return {.libm = "asin"};
  case Acos:
    return {.libm = "acos"};
  case Atan:
    return {.libm = "atan"};
  case Atan2:
    return {.libm = "atan2"};
  case Sinh:
    return {.libm = "sinh"};
  case Cosh:
    return {.libm = "cosh"};
  case Tanh:
    return {.onComplex = [](C x, C) { return complexFunction("tanh", x); }, .libm = "tanh"};
  case Asinh:
    return {.libm = "asinh"};
  case Acosh:
    return {.libm = "acosh"};
  case Atanh:
    return {.libm = "atanh"};
  case Erf:
    return {.libm = "erf"};
  case Erfc:
    return {.libm = "erfc"};
  case Lgamma:
    return {.onFloats = [](Args a) { return logGamma(a.x); }, .libm = "lgamma"};
  case Digamma:
    return {.onFloats = [](Args a) { return digamma(a.x); }, .cost = specialCost};
  case BesselI1E:
    return {.onFloats = [](Args a) { return besselI1e(a.x); }, .cost = specialCost};
  case Zeta:
    return {.onFloats = [](Args a) { return zeta(a.x, a.y); }, .cost = zetaCost};
  case Polygamma:
    return {.onFloats = [](Args a) { return polygamma(a.x, a.y); }, .cost = zetaCost};
  }
  // There is no `default`, so that a new op without a case fails to build.
  return {};
}

/// The formula for elements that are not complex; null if there is none but `libm`.
Formula realFormula(const Body &body, Type element) {
  Formula specific = isa<FloatType>(element) ? body.onFloats : body.onIntegers;
  return specific ? specific : body.onReals;
}

Expr applyBody(const Body &body, Type element, ArrayRef<Expr> operands, ElementwiseOp op) {
  auto apply = [&](Formula formula, Exprs values) {
    values.resize(3);
    return formula({values[0], values[1], values[2], element, op});
  };
  if (body.onAnyType)
    return apply(body.onAnyType, Exprs(operands));
  if (isa<ComplexType>(element))
    return body.onComplex(ComplexExpr(operands.front()), ComplexExpr(operands.back()));
  Formula formula = realFormula(body, element);
  if (!isa<FloatType>(element))
    return apply(formula, Exprs(operands));

  Type wide = accumulatorType(element);
  Exprs widened = llvm::map_to_vector(operands, [&](Expr x) { return convert(x, element, wide); });
  Expr result = formula ? apply(formula, widened) : transcendental(body.libm, widened);
  return result.isFloat() ? convert(result, wide, element) : result;
}

/// The last operand, since the first of a `where` is its condition.
Type operandElement(ElementwiseOp op) { return elementOf(op->getOperands().back()); }

} // namespace

bool hasScalarBody(ElementwiseOp op) {
  Body body = bodyOf(op.getKind());
  Type element = operandElement(op);
  if (body.onAnyType)
    return true;
  if (isa<ComplexType>(element))
    return body.onComplex != nullptr;
  return realFormula(body, element) || (isa<FloatType>(element) && !body.libm.empty());
}

Expr scalarBody(ElementwiseOp op, ArrayRef<Expr> operands) {
  return applyBody(bodyOf(op.getKind()), operandElement(op), operands, op);
}

Expr scalarBody(EltwiseOpType kind, Type element, ArrayRef<Expr> operands) {
  return applyBody(bodyOf(kind), element, operands, /*op=*/nullptr);
}

Exprs applyRegion(Region &region, ArrayRef<Expr> arguments, function_ref<Expr(Value)> captured) {
  DenseMap<Value, Expr> values;
  for (auto [parameter, argument] : llvm::zip_equal(region.getArguments(), arguments))
    values[parameter] = argument;
  auto operandsOf = [&](Operation *op) -> Exprs {
    return llvm::map_to_vector(op->getOperands(), [&](Value operand) {
      return values.contains(operand) ? values[operand] : captured(operand);
    });
  };
  for (ElementwiseOp op : region.getOps<ElementwiseOp>()) {
    Expr value = scalarBody(op, operandsOf(op));
    values[op->getResult(0)] = value;
  }
  return operandsOf(region.front().getTerminator());
}

int bodyCost(ElementwiseOp op) {
  Body body = bodyOf(op.getKind());
  Type element = operandElement(op);
  int cost = body.libm.empty() ? body.cost : transcendentalCost(body.libm, element);
  // A complex function takes about four real ones.
  if (isa<ComplexType>(element))
    cost *= 4;
  bool converts = isNarrowFloat(element) || isNarrowFloat(elementOf(op->getResult(0)));
  return converts ? cost + conversionCost : cost;
}

StringRef libmFunctionOf(EltwiseOpType kind) { return bodyOf(kind).libm; }

} // namespace tenon::codegen
