#include "compiler/frontends/stablehlo/MathOps.h"

#include <numbers>

using namespace mlir;
using namespace tenon::stablehlo;

namespace tenon::stablehlo {
namespace {

/// `e5m10`
ParseResult parseFloatFormat(OpAsmParser &parser, IntegerAttr &exponent, IntegerAttr &mantissa) {
  StringRef text;
  int32_t exponentBits = 0, mantissaBits = 0;
  if (parser.parseKeyword(&text))
    return failure();
  if (!text.consume_front("e") || text.consumeInteger(10, exponentBits) ||
      !text.consume_front("m") || text.getAsInteger(10, mantissaBits))
    return parser.emitError(parser.getNameLoc(), "expected a format such as e5m10");
  exponent = parser.getBuilder().getI32IntegerAttr(exponentBits);
  mantissa = parser.getBuilder().getI32IntegerAttr(mantissaBits);
  return success();
}

void printFloatFormat(OpAsmPrinter &printer, Operation *, IntegerAttr exponent,
                      IntegerAttr mantissa) {
  printer << 'e' << exponent.getInt() << 'm' << mantissa.getInt();
}

/// The highest power comes first.
Term polynomial(Term x, ArrayRef<double> coefficients) {
  Term sum = x.like(coefficients.front());
  for (double coefficient : coefficients.drop_front())
    sum = sum * x + coefficient;
  return sum;
}

Term isInfinite(Term x) { return (x.apply(Kind::Isfinite) | x.isNaN()).apply(Kind::BitwiseNot); }

} // namespace

bool ReducePrecisionOp::check(Checker &c) {
  return checkRow(c, *this, Kind::Round) &&
         c.atLeast("C2", "exponent_bits", getExponentBitsAttr().getInt(), 1) &&
         c.atLeast("C3", "mantissa_bits", getMantissaBitsAttr().getInt(), 0);
}

Lowered ReducePrecisionOp::lower(Lowering &b) {
  Type element = elementOf(getOperand());
  int64_t exponentBits = getExponentBits(), mantissaBits = getMantissaBits();
  // f32 holds the narrowest formats exactly, and lays its bits out as IEEE 754 does.
  Type real = info(element).bits < 16 ? b.builder.getF32Type() : element;
  const ElementInfo &format = info(real);
  Term x = Term(b, getOperand()).to(real), result = x;
  if (mantissaBits < info(element).mantissaBits) {
    int dropped = format.mantissaBits - mantissaBits;
    Term bits = x.bitcast(unsignedType(b, format.bits));
    Term belowHalf = bits.withBits(APInt::getLowBitsSet(format.bits, dropped - 1));
    Term rounded = bits + belowHalf + ((bits >> dropped) & 1);
    result = (rounded >> dropped << dropped).bitcast(real);
    // Without a mantissa, the only encoding left for a NaN is infinity's.
    result = result.unless(x.isNaN(), mantissaBits > 0 ? x : x.like(INFINITY));
  }
  if (exponentBits < info(element).exponentBits) {
    int bias = (1 << (exponentBits - 1)) - 1;
    Term size = result.apply(Kind::Abs);
    result = result.unless(size >= std::ldexp(1, bias + 1), result * INFINITY)
                 .unless(size < std::ldexp(1, 1 - bias), result * 0);
  }
  return Value(result.to(element));
}

} // namespace tenon::stablehlo

namespace tenon::chlo {

Lowered TanOp::lower(Lowering &b) { return lowerRow(b, *this, Kind::Tan); }

Lowered ConjOp::lower(Lowering &b) {
  Term z(b, getOperand());
  if (!isa<ComplexType>(elementOf(z)))
    return getOperand();
  return Value(z.apply(Kind::Real).apply(Kind::Complex, -z.apply(Kind::Imag)));
}

Lowered IsInfOp::lower(Lowering &b) { return Value(isInfinite({b, getOperand()})); }

Lowered IsPosInfOp::lower(Lowering &b) {
  Term x(b, getOperand());
  return Value(isInfinite(x) & (x >= 0));
}

Lowered IsNegInfOp::lower(Lowering &b) {
  Term x(b, getOperand());
  return Value(isInfinite(x) & (x < 0));
}

Lowered ErfInvOp::lower(Lowering &b) {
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
  Type element = elementOf(getOperand()), f64 = b.builder.getF64Type();
  Term x = Term(b, getOperand()).to(f64), size = x.apply(Kind::Abs), rest = x.like(1) - size;
  Term log = (rest * (size + 1)).to(b.builder.getF32Type()).apply(Kind::Log).to(f64);
  Term root = (-log).apply(Kind::Sqrt);
  Term y = size * polynomial(root, numerator) / polynomial(root, denominator);
  if (element.isF64()) {
    // One step of Halley's method triples the digits.
    Term error = (rest - y.apply(Kind::Erfc)).unless(size < 0.5, y.apply(Kind::Erf) - size);
    Term step = error * (y * y).apply(Kind::Exp) * (0.5 / std::numbers::inv_sqrtpi);
    y = y - step / (y * step + 1);
  }
  return Value((y.unless(size.equals(1), INFINITY) * x.apply(Kind::Sign)).to(element));
}

Lowered NextAfterOp::lower(Lowering &b) {
  Term from(b, getOperand(0)), to(b, getOperand(1));
  Type element = elementOf(from);
  unsigned width = info(element).bits;
  if (width == 6)
    return emitOpError("is not supported for 6-bit floats");
  Term bits = from.bitcast(unsignedType(b, width)), smallest = from.withBits(APInt(width, 1));
  Term grows = (from < to) ^ (from < 0);
  Term next = (bits - 1).unless(grows, bits + 1).bitcast(element);
  // Where -0 would be, these formats have their NaN.
  if (info(element).nonFinite == NonFinite::NanNegativeZero)
    next = next.unless(from.equals(-smallest) & (from < to), 0);
  Term isZero = from.to(b.builder.getI1Type()).apply(Kind::BitwiseNot);
  return Value(next.unless(isZero, smallest * to.apply(Kind::Sign))
                   .unless(from.equals(to) | to.isNaN(), to)
                   .unless(from.isNaN(), from));
}

Lowered MulhiOp::lower(Lowering &b) {
  Term x(b, getOperand(0)), y(b, getOperand(1));
  Type element = elementOf(x);
  if (int width = info(element).bits; width < 64) {
    Type wide = b.builder.getIntegerType(2 * width);
    return Value(((x.to(wide) * y.to(wide)) >> width).to(element));
  }
  // Long multiplication of the halves, as if unsigned.
  Term xLow = x & UINT32_MAX, xHigh = x >> 32, yLow = y & UINT32_MAX, yHigh = y >> 32;
  Term first = xHigh * yLow + ((xLow * yLow) >> 32);
  Term second = xLow * yHigh + (first & UINT32_MAX);
  Term high = xHigh * yHigh + (first >> 32) + (second >> 32);
  if (info(element).isSigned())
    high = high - y.unless(x >= 0, 0) - x.unless(y >= 0, 0);
  return Value(high);
}

} // namespace tenon::chlo

#include "compiler/frontends/stablehlo/MathOps.inc"
