#include "compiler/codegen/Convert.h"

#include "compiler/support/Types.h"

#include "mlir/Dialect/Arith/IR/Arith.h"

#include <cmath>

using namespace mlir;

namespace tenon::codegen {
namespace {

constexpr int f32MantissaBits = 23, f32Bias = 127, f64Precision = 53;

constexpr int64_t bit(int position) { return int64_t{1} << position; }

/// The landmarks among the encodings of a float narrower than f32.
struct Encoding : ElementInfo {
  explicit Encoding(Type element) : ElementInfo(info(element)) {}

  /// Powers of two alone: no sign, no zero and no subnormals.
  bool isExponentOnly() const { return mantissaBits == 0; }
  int64_t signBit() const { return bit(exponentBits + mantissaBits); }
  int64_t smallestNormal() const { return bit(mantissaBits); }
  int64_t infinity() const { return signBit() - bit(mantissaBits); }
  int64_t quietNan() const { return infinity() | bit(mantissaBits - 1); }
  int64_t largest() const {
    if (nonFinite == NonFinite::Ieee)
      return infinity() - 1;
    int64_t allOnes = signBit() - 1;
    return nonFinite == NonFinite::NanAllOnes ? allOnes - 1 : allOnes;
  }
};

bool targetConverts(Expr value, Type element) {
  return element.isF16() && value.code->targetOps.convertsF16;
}

/// To f32, which holds every narrower float exactly.
Expr widen(Expr value, Type from) {
  Type f32 = value.code->getF32Type();
  if (targetConverts(value, from))
    return value.fromBits(from).as<arith::ExtFOp>(f32);
  Expr bits = value.resize(32);
  if (from.isBF16())
    return (bits << 16).fromBits(f32);

  // A normal number keeps its mantissa, and its exponent gets f32's bias.
  Encoding type(from);
  Expr magnitude = bits & (type.signBit() - 1);
  Expr aligned = magnitude << (f32MantissaBits - type.mantissaBits);
  Expr result = (aligned + ((f32Bias - type.bias) << f32MantissaBits)).fromBits(f32);
  if (type.isExponentOnly()) {
    Expr isNan = bits.gt(type.largest());
    result = bits.eq(0).select(std::ldexp(1, -type.bias), result);
    return isNan.select(NAN, result);
  }

  // A subnormal's bits count steps of the smallest one.
  double smallestSubnormal = std::ldexp(1, 1 - type.bias - type.mantissaBits);
  Expr subnormal = magnitude.as<arith::SIToFPOp>(f32) * smallestSubnormal;
  result = magnitude.lt(type.smallestNormal()).select(subnormal, result);

  Expr isNan = type.nonFinite == NonFinite::NanNegativeZero ? bits.eq(type.signBit())
                                                            : magnitude.gt(type.largest());
  result = isNan.select(NAN, result);
  if (type.nonFinite == NonFinite::Ieee)
    result = magnitude.eq(type.infinity()).select(HUGE_VAL, result);

  Expr unsignedBits = result.asBits();
  Expr sign = (bits >> (type.bits - 1)) << 31;
  return (unsignedBits | sign).fromBits(f32);
}

/// Joins a sign and a rounded magnitude, which may have overflowed, as `type` encodes them.
Expr encode(const Encoding &type, Expr sign, Expr magnitude, Expr isNan) {
  switch (type.nonFinite) {
  case NonFinite::None:
    return isNan.select(0, magnitude.atMost(type.largest()) | sign);
  case NonFinite::Ieee:
    return isNan.select(type.quietNan(), magnitude.atMost(type.infinity())) | sign;
  case NonFinite::NanAllOnes:
    return magnitude.atMost(type.largest() + 1) | sign;
  case NonFinite::NanNegativeZero: {
    Expr overflows = magnitude.gt(type.largest());
    Expr isZero = magnitude.eq(0);
    Expr number = isZero.select(0, magnitude | sign);
    return overflows.select(type.signBit(), number);
  }
  }
  llvm_unreachable("every encoding has a case");
}

/// From f32 or f64 to a float narrower than f32.
Expr narrow(Expr x, Type to) {
  if (targetConverts(x, to) && x.bits() == 32)
    return x.as<arith::TruncFOp>(to).asBits();
  Encoding type(to);
  const ElementInfo &source = info(x.element());
  Expr absolute = x.abs();
  Expr bits = absolute.asBits();

  // To nearest even: add just under half of the last place that stays, and one more if that is odd.
  int dropped = source.mantissaBits - type.mantissaBits;
  Expr isOdd = type.isExponentOnly() ? bits.like(1) : (bits >> dropped) & 1;
  Expr rounded = (bits + isOdd + (bit(dropped - 1) - 1)) >> dropped;
  Expr magnitude = rounded - (source.bias - type.bias) * bit(type.mantissaBits);
  if (type.isExponentOnly()) {
    Expr isNumber = x.gt(0) & magnitude.le(type.largest());
    magnitude = absolute.lt(std::ldexp(1.5, -type.bias)).select(0, magnitude);
    return isNumber.select(magnitude, -1).resize(type.bits);
  }
  if (type.bias != source.bias) {
    // Next to this number, the source type's last place is that of the subnormals.
    Expr magic = x.like(std::ldexp(1, 1 - type.bias + dropped));
    Expr subnormal = (absolute + magic).asBits() - magic.asBits();
    Expr isSubnormal = absolute.lt(std::ldexp(1, 1 - type.bias));
    magnitude = isSubnormal.select(subnormal, magnitude);
  }

  Expr sign = (x.asBits() >> (source.bits - 1)) << (type.bits - 1);
  Expr isNan = x.ne(x);
  return encode(type, sign, magnitude, isNan).resize(type.bits);
}

/// Truncates and saturates. A NaN gives 0.
Expr floatToInteger(Expr x, const ElementInfo &to) {
  int valueBits = to.isSigned() ? to.bits - 1 : to.bits;
  int precision = info(x.element()).mantissaBits + 1;
  double limit = std::ldexp(1, valueBits);
  // The largest whole float below the limit: 127 for i8, but 2^31 - 128 from f32 to i32.
  double largest = limit - std::ldexp(1, std::max(0, valueBits - precision));
  // NaN gives 0. Without a sign, the lower bound sees to that too.
  Expr aboveLeast = to.isSigned() ? x.ne(x).select(0, x).atLeast(-limit) : x.gt(0).select(x, 0);
  Expr inRange = aboveLeast.atMost(largest);

  Type wide = x.code->getIntegerType(std::max(32, to.bits));
  bool needsTopBit = valueBits % 32 == 0;
  Expr result = needsTopBit ? inRange.as<arith::FPToUIOp>(wide) : inRange.as<arith::FPToSIOp>(wide);
  if (valueBits > precision) {
    Expr maximum = x.code->constant(result.type(), APInt::getLowBitsSet(to.bits, valueBits));
    result = x.ge(limit).select(maximum, result);
  }
  return result.resize(to.bits);
}

/// Rounds a 64-bit integer to odd, so that it is exact in f64 and a later rounding to fewer digits
/// still sees whether any bit was lost.
Expr roundToOdd(Expr x, bool isSigned) {
  constexpr int64_t lostBits = bit(64 - f64Precision) - 1;
  Expr magnitude = isSigned ? x.abs() : x;
  Expr isExact = magnitude.below(bit(f64Precision));
  // This carries into the last bit that stays if any of the lost ones is set.
  Expr sticky = (x & lostBits) + lostBits;
  return isExact.select(x, (x | sticky) & ~lostBits);
}

Expr integerToFloat(Expr x, const ElementInfo &from, Type to) {
  if (!isNarrowFloat(to))
    return from.isSigned() ? x.as<arith::SIToFPOp>(to) : x.as<arith::UIToFPOp>(to);
  // The way leads through a float that is exact, so that the value is rounded only once.
  if (from.bits == 64)
    x = roundToOdd(x, from.isSigned());
  Type exact = from.bits <= 16 ? Type(x.code->getF32Type()) : x.code->getF64Type();
  return narrow(integerToFloat(x, from, exact), to);
}

Expr toComplex(Expr value, Type from, ComplexType to) {
  Type part = to.getElementType();
  Expr real = convert(value, from, part);
  auto source = dyn_cast<ComplexType>(from);
  Expr imag = source ? convert(imagPart(value), source.getElementType(), part) : real.like(0);
  return makeComplex(real, imag);
}

} // namespace

Type registerType(Type element) {
  if (element.isF32() || element.isF64())
    return element;
  return IntegerType::get(element.getContext(), info(element).bits);
}

Type accumulatorType(Type element) {
  return isNarrowFloat(element) ? Float32Type::get(element.getContext()) : element;
}

bool isNarrowFloat(Type element) { return isa<FloatType>(element) && info(element).bits < 32; }

Expr convert(Expr value, Type from, Type to) {
  if (from == to)
    return value;
  if (auto complex = dyn_cast<ComplexType>(to))
    return toComplex(value, from, complex);
  if (auto complex = dyn_cast<ComplexType>(from))
    return convert(realPart(value), complex.getElementType(), to);
  if (isNarrowFloat(from))
    return convert(widen(value, from), value.code->getF32Type(), to);

  const ElementInfo &source = info(from);
  const ElementInfo &result = info(to);
  if (result.isBool())
    return value.ne(0);
  if (!source.isFloat() && !result.isFloat())
    return value.resize(result.bits, source.isSigned());
  if (!source.isFloat())
    return integerToFloat(value, source, to);
  if (!result.isFloat())
    return floatToInteger(value, result);
  if (isNarrowFloat(to))
    return narrow(value, to);
  return result.bits > source.bits ? value.as<arith::ExtFOp>(to) : value.as<arith::TruncFOp>(to);
}

Expr toPosition(Expr value, Type from) {
  Expr position = convert(value, from, value.code->getI64Type());
  return from.isUnsignedInteger(64) ? position.apply<arith::MinUIOp>(INT64_MAX) : position;
}

/// The real parts are the even lanes of the same bits.
static Expr partOf(Expr complex, int64_t number) {
  Code &code = *complex.code;
  Expr parts = complex.regroup(complex.bits() == 64 ? Type(code.getF32Type()) : code.getF64Type());
  return code.shuffle(parts, parts, complex.lanes(),
                      [&](int64_t lane) { return 2 * lane + number; });
}

Expr realPart(Expr complex) { return partOf(complex, 0); }
Expr imagPart(Expr complex) { return partOf(complex, 1); }

Expr makeComplex(Expr real, Expr imag) {
  Code &code = *real.code;
  int64_t lanes = real.lanes();
  Expr parts = code.shuffle(real, imag, 2 * lanes,
                            [&](int64_t lane) { return lane / 2 + lane % 2 * lanes; });
  return parts.regroup(code.getIntegerType(2 * real.bits()));
}

} // namespace tenon::codegen
