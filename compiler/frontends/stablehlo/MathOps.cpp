#include "compiler/frontends/stablehlo/MathOps.h"

#include "compiler/ttir/build/Functions.h"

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

Lowered ConjOp::lower(Lowering &b) { return ttir::conjugate({b, getOperand()}); }

Lowered IsInfOp::lower(Lowering &b) { return isInfinite({b, getOperand()}); }

Lowered IsPosInfOp::lower(Lowering &b) {
  Tensor x(b, getOperand());
  return isInfinite(x) & (x >= 0);
}

Lowered IsNegInfOp::lower(Lowering &b) {
  Tensor x(b, getOperand());
  return isInfinite(x) & (x < 0);
}

Lowered ErfInvOp::lower(Lowering &b) { return ttir::erfInverse({b, getOperand()}); }

Lowered NextAfterOp::lower(Lowering &b) {
  if (info(elementOf(getResult())).bits == 6)
    return emitOpError("is not supported for 6-bit floats");
  return ttir::nextAfter({b, getOperand(0)}, {b, getOperand(1)});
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
