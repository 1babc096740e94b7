#include "compiler/codegen/Convert.h"

#include "compiler/support/Types.h"

#include "mlir/Dialect/Arith/IR/Arith.h"

#include <cmath>

using namespace mlir;

namespace tenon::cpu {
namespace {

constexpr int64_t bit(int position) { return int64_t{1} << position; }

/// The landmarks among the encodings of a float narrower than f32.
struct Encoding : ElementInfo {
  explicit Encoding(Type element) : ElementInfo(info(element)) {}

  /// Powers of two alone: no sign, no zero and no subnormals.
  bool isExponentOnly() const { return mantissaBits == 0; }
  int64_t signBit() const { return bit(exponentBits + mantissaBits); }
  int64_t infinity() const { return signBit() - bit(mantissaBits); }
  int64_t largest() const {
    return nonFinite == NonFinite::Ieee ? infinity() - 1
                                        : signBit() - 1 - (nonFinite == NonFinite::NanAllOnes);
  }
};

bool isNativeHalf(Expr value, Type element) {
  return element.isF16() && value.code->target.has("f16c");
}

/// To f32, which holds every narrower float exactly.
Expr widen(Expr value, Type from) {
  Type f32 = value.code->getF32Type();
  if (isNativeHalf(value, from))
    return value.fromBits(from).as<arith::ExtFOp>(f32);
  Expr bits = value.resize(32);
  if (from.isBF16())
    return (bits << 16).fromBits(f32);

  Encoding type(from);
  Expr magnitude = bits & (type.signBit() - 1);
  Expr result = ((magnitude << (23 - type.mantissaBits)) + ((127 - type.bias) << 23)).fromBits(f32);
  double smallest = std::ldexp(1, -type.bias);
  if (type.isExponentOnly())
    return bits.gt(type.largest()).select(NAN, bits.eq(0).select(smallest, result));
  Expr subnormal = magnitude.as<arith::SIToFPOp>(f32) * (2 * smallest / bit(type.mantissaBits));
  result = magnitude.lt(bit(type.mantissaBits)).select(subnormal, result);
  if (type.nonFinite == NonFinite::NanNegativeZero)
    result = bits.eq(type.signBit()).select(NAN, result);
  else
    result = magnitude.gt(type.largest()).select(NAN, result);
  if (type.nonFinite == NonFinite::Ieee)
    result = magnitude.eq(type.infinity()).select(HUGE_VAL, result);
  return (result.asBits() | ((bits >> (type.bits - 1)) << 31)).fromBits(f32);
}

/// From f32 or f64.
Expr narrow(Expr x, Type to) {
  if (isNativeHalf(x, to) && x.bits() == 32)
    return x.as<arith::TruncFOp>(to).asBits();
  Encoding type(to);
  const ElementInfo &source = info(x.element());
  Expr absolute = x.abs(), bits = absolute.asBits();
  int dropped = source.mantissaBits - type.mantissaBits;
  Expr isOdd = type.isExponentOnly() ? bits.like(1) : (bits >> dropped) & 1;
  Expr magnitude = ((bits + isOdd + (bit(dropped - 1) - 1)) >> dropped) -
                   (source.bias - type.bias) * bit(type.mantissaBits);
  if (type.isExponentOnly()) {
    Expr isNumber = x.gt(0) & magnitude.le(type.largest());
    magnitude = absolute.lt(std::ldexp(1.5, -type.bias)).select(0, magnitude);
    return isNumber.select(magnitude, -1).resize(type.bits);
  }
  if (type.bias != source.bias) {
    // Next to this number, the source type's last place is that of the subnormals.
    Expr magic = x.like(std::ldexp(1, 1 - type.bias + dropped));
    Expr subnormal = (absolute + magic).asBits() - magic.asBits();
    magnitude = absolute.lt(std::ldexp(1, 1 - type.bias)).select(subnormal, magnitude);
  }

  Expr sign = (x.asBits() >> (source.bits - 1)) << (type.bits - 1), isNan = x.ne(x), result;
  switch (type.nonFinite) {
  case NonFinite::None:
    result = isNan.select(0, magnitude.atMost(type.largest()) | sign);
    break;
  case NonFinite::Ieee:
    result = isNan.select(type.infinity() | bit(type.mantissaBits - 1),
                          magnitude.atMost(type.infinity())) |
             sign;
    break;
  case NonFinite::NanAllOnes:
    result = magnitude.atMost(type.largest() + 1) | sign;
    break;
  case NonFinite::NanNegativeZero:
    result = magnitude.gt(type.largest())
                 .select(type.signBit(), magnitude.eq(0).select(0, magnitude | sign));
    break;
  }
  return result.resize(type.bits);
}

Expr floatToInteger(Expr x, const ElementInfo &to) {
  int valueBits = to.bits - to.isSigned(), precision = info(x.element()).mantissaBits + 1;
  double limit = std::ldexp(1, valueBits);
  double largest = limit - std::ldexp(1, std::max(0, valueBits - precision));
  Expr inside = x.ne(x).select(0, x).atLeast(to.isSigned() ? -limit : 0).atMost(largest);
  Type wide = x.code->getIntegerType(std::max(32, to.bits));
  Expr result =
      valueBits % 32 ? inside.as<arith::FPToSIOp>(wide) : inside.as<arith::FPToUIOp>(wide);
  if (valueBits > precision)
    result = x.ge(limit).select(
        x.code->constant(result.type(), APInt::getLowBitsSet(to.bits, valueBits)), result);
  return result.resize(to.bits);
}

Expr integerToFloat(Expr x, const ElementInfo &from, Type to) {
  if (info(to).bits >= 32)
    return from.isSigned() ? x.as<arith::SIToFPOp>(to) : x.as<arith::UIToFPOp>(to);
  if (from.bits == 64) {
    // Round to odd, so that the f64 is exact and the later rounding still sees the lost bits.
    Expr isExact = (from.isSigned() ? x.abs() : x).below(bit(53));
    x = isExact.select(x, (x | ((x & 0x7ff) + 0x7ff)) & ~0x7ff);
  }
  Type exact = from.bits <= 16 ? Type(x.code->getF32Type()) : x.code->getF64Type();
  return narrow(integerToFloat(x, from, exact), to);
}

} // namespace

Expr convert(Expr value, Type from, Type to) {
  if (from == to)
    return value;
  if (auto complex = dyn_cast<ComplexType>(to)) {
    Type part = complex.getElementType();
    Expr real = convert(value, from, part);
    auto source = dyn_cast<ComplexType>(from);
    return makeComplex(real, source ? convert(imagPart(value), source.getElementType(), part)
                                    : real.like(0));
  }
  if (auto complex = dyn_cast<ComplexType>(from))
    return convert(realPart(value), complex.getElementType(), to);

  const ElementInfo &source = info(from), &result = info(to);
  if (source.isFloat() && source.bits < 32)
    return convert(widen(value, from), value.code->getF32Type(), to);
  if (result.isBool())
    return value.ne(0);
  if (!source.isFloat())
    return result.isFloat() ? integerToFloat(value, source, to)
                            : value.resize(result.bits, source.isSigned());
  if (!result.isFloat())
    return floatToInteger(value, result);
  if (result.bits < 32)
    return narrow(value, to);
  return result.bits > source.bits ? value.as<arith::ExtFOp>(to) : value.as<arith::TruncFOp>(to);
}

Expr realPart(Expr complex) {
  Code &code = *complex.code;
  unsigned half = complex.bits() / 2;
  return complex.resize(half).fromBits(half == 32 ? Type(code.getF32Type()) : code.getF64Type());
}

Expr imagPart(Expr complex) { return realPart(complex >> int64_t{complex.bits() / 2}); }

Expr makeComplex(Expr real, Expr imag) {
  int64_t half = real.bits();
  return real.asBits().resize(2 * half) | (imag.asBits().resize(2 * half) << half);
}

} // namespace tenon::cpu
