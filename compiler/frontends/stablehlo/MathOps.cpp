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
Tensor polynomial(Tensor x, ArrayRef<double> coefficients) {
  Tensor sum = scalarLike(x, coefficients.front());
  for (double coefficient : coefficients.drop_front())
    sum = sum * x + coefficient;
  return sum;
}

Tensor isInfinite(Tensor x) { return ~(isFinite(x) | isNaN(x)); }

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
  Tensor x = Tensor(b, getOperand()).to(real), result = x;
  if (mantissaBits < info(element).mantissaBits) {
    int dropped = format.mantissaBits - mantissaBits;
    Tensor bits = x.bitcast(b.unsignedType(format.bits));
    Tensor belowHalf = scalarLike(bits, APInt::getLowBitsSet(format.bits, dropped - 1));
    Tensor rounded = bits + belowHalf + ((bits >> dropped) & 1);
    result = (rounded >> dropped << dropped).bitcast(real);
    // Without a mantissa, the only encoding left for a NaN is infinity's.
    result = where(isNaN(x), mantissaBits > 0 ? x : scalarLike(x, INFINITY), result);
  }
  if (exponentBits < info(element).exponentBits) {
    int bias = (1 << (exponentBits - 1)) - 1;
    Tensor magnitude = abs(result);
    Tensor overflows = magnitude >= std::ldexp(1, bias + 1);
    Tensor underflows = magnitude < std::ldexp(1, 1 - bias);
    // Multiplying keeps the sign.
    Tensor finiteOrInfinite = where(overflows, result * INFINITY, result);
    result = where(underflows, result * 0, finiteOrInfinite);
  }
  return result.to(element);
}

} // namespace tenon::stablehlo

namespace tenon::chlo {

Lowered TanOp::lower(Lowering &b) { return lowerRow(b, *this, Kind::Tan); }

Lowered ConjOp::lower(Lowering &b) {
  Tensor z(b, getOperand());
  if (!isa<ComplexType>(elementOf(z)))
    return getOperand();
  return makeComplex(real(z), -imag(z));
}

Lowered IsInfOp::lower(Lowering &b) { return isInfinite({b, getOperand()}); }

Lowered IsPosInfOp::lower(Lowering &b) {
  Tensor x(b, getOperand());
  return isInfinite(x) & (x >= 0);
}

Lowered IsNegInfOp::lower(Lowering &b) {
  Tensor x(b, getOperand());
  return isInfinite(x) & (x < 0);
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
  Tensor x = Tensor(b, getOperand()).to(f64);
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

Lowered NextAfterOp::lower(Lowering &b) {
  Tensor from(b, getOperand(0)), to(b, getOperand(1));
  Type element = elementOf(from);
  unsigned width = info(element).bits;
  if (width == 6)
    return emitOpError("is not supported for 6-bit floats");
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

Lowered MulhiOp::lower(Lowering &b) {
  Tensor x(b, getOperand(0)), y(b, getOperand(1));
  Type element = elementOf(x);
  if (int width = info(element).bits; width < 64) {
    Type wide = b.builder.getIntegerType(2 * width);
    return ((x.to(wide) * y.to(wide)) >> width).to(element);
  }
  // Long multiplication of the halves, as if unsigned.
  Tensor xLow = x & UINT32_MAX, xHigh = x >> 32, yLow = y & UINT32_MAX, yHigh = y >> 32;
  Tensor first = xHigh * yLow + ((xLow * yLow) >> 32);
  Tensor second = xLow * yHigh + (first & UINT32_MAX);
  Tensor high = xHigh * yHigh + (first >> 32) + (second >> 32);
  if (info(element).isSigned())
    high = high - where(x >= 0, 0, y) - where(y >= 0, 0, x);
  return high;
}

} // namespace tenon::chlo

#include "compiler/frontends/stablehlo/MathOps.inc"
