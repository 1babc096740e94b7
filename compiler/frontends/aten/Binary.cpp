// Elementwise ops of several operands, any of which may be a Python number.
#include "compiler/frontends/aten/Rule.h"
#include "compiler/ttir/build/Functions.h"

using namespace mlir;
using namespace tenon::ttir;

namespace tenon::aten {
namespace {

template <Kind kind>
Results plain(const Call &op) {
  return elementwise(kind, operand(op, "self"), operand(op, "other"));
}

template <Tensor (*formula)(Tensor, Tensor)>
Results by(const Call &op) {
  return formula(operand(op, "self"), operand(op, "other"));
}

/// The result's type does not tell what the operands are promoted to, so an argument does.
template <Kind kind>
Results comparison(const Call &op) {
  Type common = op.type("aten.common_type");
  return elementwise(kind, operand(op, "self", common), operand(op, "other", common));
}

template <Kind kind>
Results withAlpha(const Call &op) {
  Tensor other = operand(op, "other");
  if (op.constant("alpha") != 1)
    other = other * op.as("alpha", other.element());
  return elementwise(kind, operand(op, "self"), other);
}

/// A single factor or divisor is not rounded to 16 bits.
Tensor scaleOf(const Call &op) {
  bool isSingle = op.isNumber("other") || op.tensor("other").rank() == 0;
  return operand(op, "other", isSingle ? computeType(op.element()) : op.element());
}

Results multiply(const Call &op) { return operand(op, "self") * scaleOf(op); }

/// Where the floor of a quotient is not its truncation, given what truncation leaves.
Tensor roundsDown(Tensor rest, Tensor divisor) {
  return notEqual(rest, 0) & ((rest < 0) ^ (divisor < 0));
}

Tensor floorRemainder(Tensor dividend, Tensor divisor) {
  Tensor rest = fmod(dividend, divisor);
  return where(roundsDown(rest, divisor), rest + divisor, rest);
}

/// As in Python, this agrees with the remainder, which `floor(dividend / divisor)` may not.
Tensor floorQuotient(Tensor dividend, Tensor divisor) {
  Tensor rest = fmod(dividend, divisor), step = roundsDown(rest, divisor).to(rest.element());
  Tensor quotient = dividend / divisor;
  if (quotient.element().isInteger())
    return quotient - step;
  Tensor whole = roundEven((dividend - rest) / divisor - step);
  whole = where(equal(whole, 0), copySign(whole, quotient), whole);
  return where(equal(divisor, 0), quotient, whole);
}

Results floorDivide(const Call &op) { return floorQuotient(operand(op, "self"), scaleOf(op)); }

Results divide(const Call &op) {
  if (op.has("rounding_mode") && op.text("rounding_mode") == "floor")
    return floorDivide(op);
  Tensor quotient = operand(op, "self") / scaleOf(op);
  if (!op.has("rounding_mode") || quotient.element().isInteger())
    return quotient;
  need(op.text("rounding_mode") == "trunc", "the rounding mode `floor` or `trunc`");
  return where(quotient < 0, ceil(quotient), floor(quotient));
}

/// PyTorch takes the common exponents by their own formulas, which differ from `pow` at infinities.
Results power(const Call &op) {
  Tensor base = operand(op, "self");
  std::optional<double> exponent = op.constant("exponent");
  if (exponent == 0)
    return scalarLike(base, 1).broadcastTo(op.shape());
  if (exponent == 1)
    return base;
  if (exponent == 2)
    return base * base;
  if (exponent == 3)
    return base * base * base;
  if (base.element().isInteger()) {
    need(!exponent || *exponent >= 0, "an exponent that is not negative, for integers");
    return pow(base, operand(op, "exponent"));
  }
  if (exponent == 0.5)
    return sqrt(base);
  if (exponent == -0.5)
    return rsqrt(base);
  if (exponent == -1)
    return 1 / base;
  if (exponent == -2)
    return 1 / (base * base);
  return pow(base, operand(op, "exponent"));
}

template <Kind kind>
Tensor ignoringNaN(Tensor x, Tensor y) {
  return where(isNaN(x), y, where(isNaN(y), x, elementwise(kind, x, y)));
}

Tensor shiftRight(Tensor x, Tensor count) {
  return info(x.element()).isSigned() ? arithmeticRightShift(x, count) : x >> count;
}

Tensor hypotenuse(Tensor x, Tensor y) { return abs(makeComplex(x, y)); }

/// At a pole, PyTorch gives the limit from the right.
Tensor zeta(Tensor exponent, Tensor offset) {
  return where((exponent > 1) & isPoleOfGamma(offset), INFINITY,
               elementwise(Kind::Zeta, exponent, offset));
}

/// By Euclid's algorithm.
Results greatestCommonDivisor(const Call &op) {
  ttir::Builder &b = op.b;
  auto start = [&](Call::Name name) { return abs(operand(op, name)).broadcastTo(op.shape()); };
  auto goesOn = [&](ValueRange pair) {
    Tensor isLeft = Tensor(b, pair[1]).toBool();
    return ttir::Builder::Values{isLeft.max(otherDims(isLeft.rank(), {})).reshape({})};
  };
  auto step = [&](ValueRange pair) {
    Tensor larger(b, pair[0]), smaller(b, pair[1]);
    return ttir::Builder::Values{where(smaller, smaller, larger),
                                 where(smaller, fmod(larger, smaller), 0)};
  };
  return Tensor(b, b.whileLoop({start("self"), start("other")}, goesOn, step).front());
}

/// The next value depends on the type itself, so nothing is widened.
Results nextValue(const Call &op) {
  auto own = [&](Call::Name name) { return align(op.as(name, op.element()), op.shape()); };
  return nextAfter(own("self"), own("other"));
}

Results complex(const Call &op) {
  return makeComplex(align(op.tensor("real"), op.shape()), align(op.tensor("imag"), op.shape()));
}

/// It only moves elements, so a narrow type stays narrow.
Tensor choose(const Call &op, Call::Name condition, Call::Name onTrue, Call::Name onFalse) {
  auto own = [&](Call::Name name) { return align(op.as(name, op.element()), op.shape()); };
  return where(align(op.tensor(condition), op.shape()), own(onTrue), own(onFalse));
}

} // namespace

Rules binaryRules() {
  return {
      {"add.Tensor add.Scalar", withAlpha<Kind::Add>},
      {"sub.Tensor sub.Scalar", withAlpha<Kind::Subtract>},
      {"mul.Tensor mul.Scalar", multiply},
      {"div.Tensor div.Scalar div.Tensor_mode div.Scalar_mode", divide},
      {"floor_divide floor_divide.Scalar", floorDivide},
      {"remainder.Tensor remainder.Scalar remainder.Scalar_Tensor", by<floorRemainder>},
      {"fmod.Tensor fmod.Scalar", plain<Kind::Remainder>},
      {"pow.Tensor_Tensor pow.Tensor_Scalar pow.Scalar", power},
      {"maximum", plain<Kind::Maximum>},
      {"minimum", plain<Kind::Minimum>},
      {"fmax", by<ignoringNaN<Kind::Maximum>>},
      {"fmin", by<ignoringNaN<Kind::Minimum>>},
      {"atan2", plain<Kind::Atan2>},
      {"hypot", by<hypotenuse>},
      {"copysign.Tensor copysign.Scalar", by<copySign>},
      {"nextafter", nextValue},
      {"gcd", greatestCommonDivisor},
      {"special_zeta special_zeta.self_scalar special_zeta.other_scalar", by<zeta>},
      {"complex", complex},

      {"eq.Tensor eq.Scalar", comparison<Kind::Eq>},
      {"ne.Tensor ne.Scalar", comparison<Kind::Ne>},
      {"lt.Tensor lt.Scalar", comparison<Kind::Lt>},
      {"le.Tensor le.Scalar", comparison<Kind::Le>},
      {"gt.Tensor gt.Scalar", comparison<Kind::Gt>},
      {"ge.Tensor ge.Scalar", comparison<Kind::Ge>},

      // The operands of a logical op become bools, as its result is.
      {"bitwise_and.Tensor bitwise_and.Scalar bitwise_and.Scalar_Tensor logical_and",
       plain<Kind::BitwiseAnd>},
      {"bitwise_or.Tensor bitwise_or.Scalar bitwise_or.Scalar_Tensor logical_or",
       plain<Kind::BitwiseOr>},
      {"bitwise_xor.Tensor bitwise_xor.Scalar bitwise_xor.Scalar_Tensor logical_xor",
       plain<Kind::BitwiseXor>},
      {"bitwise_left_shift.Tensor bitwise_left_shift.Tensor_Scalar "
       "bitwise_left_shift.Scalar_Tensor __lshift__.Tensor __lshift__.Scalar",
       plain<Kind::LogicalLeftShift>},
      {"bitwise_right_shift.Tensor bitwise_right_shift.Tensor_Scalar "
       "bitwise_right_shift.Scalar_Tensor __rshift__.Tensor __rshift__.Scalar",
       by<shiftRight>},

      {"where.self",
       [](const Call &op) -> Results { return choose(op, "condition", "self", "other"); }},
      {"masked_fill.Scalar masked_fill.Tensor",
       [](const Call &op) -> Results { return choose(op, "mask", "value", "self"); }},
  };
}

} // namespace tenon::aten
