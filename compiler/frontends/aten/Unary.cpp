// Elementwise ops of one tensor.
#include "compiler/frontends/aten/Rule.h"
#include "compiler/ttir/build/Functions.h"

#include <numbers>

using namespace mlir;
using namespace tenon::ttir;

namespace tenon::aten {
namespace {

/// `self`, as the result's type.
template <Tensor (*formula)(Tensor)>
Results ofResultType(const Call &op) {
  return formula(operand(op, "self"));
}

template <Tensor (*formula)(Tensor)>
Results ofOwnType(const Call &op) {
  return formula(widen(op.tensor("self")));
}

template <Kind kind>
Results plain(const Call &op) {
  return elementwise(kind, operand(op, "self"));
}

template <Kind kind>
Tensor rounded(Tensor x) {
  return x.element().isInteger() ? x : elementwise(kind, x);
}

Tensor truncated(Tensor x) { return x.element().isInteger() ? x : where(x < 0, ceil(x), floor(x)); }

Results roundToDecimals(const Call &op) {
  Tensor x = operand(op, "self");
  int64_t decimals = op.integer("decimals");
  double power = std::pow(10, std::abs(double(decimals)));
  return decimals < 0 ? roundEven(x / power) * power : roundEven(x * power) / power;
}

Tensor magnitude(Tensor x) { return info(x.element()).isBool() ? x : abs(x); }

/// That of NaN is 0.
Tensor signOf(Tensor x) {
  return info(x.element()).isBool() ? x : where(x > 0, 1, where(x < 0, -1, scalarLike(x, 0)));
}

Tensor direction(Tensor x) { return info(x.element()).isComplex() ? sign(x) : signOf(x); }

Results angle(const Call &op) {
  Tensor x = op.tensor("self");
  if (info(x.element()).isComplex())
    return elementwise(Kind::Atan2, imag(x), real(x));
  x = operand(op, "self");
  return where(x < 0, std::numbers::pi, where(isNaN(x), x, 0));
}

/// Exact at each power of the base, which a quotient of logarithms in the same type is not.
template <int base>
Tensor logarithm(Tensor x) {
  if (info(x.element()).isComplex())
    return log(x) / std::log(base);
  Tensor exponent = log(x.to(x.builder().builder.getF64Type())) / std::log(base);
  if (!x.element().isF64())
    return exponent;
  Tensor whole = roundEven(exponent);
  return where(equal(pow(base, whole), x), whole, exponent);
}

Tensor isInfinite(Tensor x) {
  if (info(x.element()).isComplex())
    return isInfinite(real(x)) | isInfinite(imag(x));
  return x.element().isInteger() ? isNaN(x) : equal(abs(x), INFINITY);
}

/// PyTorch gives the pole at zero a sign.
Tensor digamma(Tensor x) { return where(equal(x, 0), -1 / x, elementwise(Kind::Digamma, x)); }

/// At a pole, PyTorch gives the limit from the right.
Results polygamma(const Call &op) {
  Tensor x = operand(op, "self");
  int64_t order = op.integer("n");
  if (order == 0)
    return digamma(x);
  double atPole = order % 2 == 0 ? -INFINITY : INFINITY;
  return where(isPoleOfGamma(x), atPole, elementwise(Kind::Polygamma, double(order), x));
}

Results gelu(const Call &op) {
  Tensor x = operand(op, "self");
  if (op.text("approximate") == "none")
    return ttir::gelu(x);
  need(op.text("approximate") == "tanh", "the approximation `none` or `tanh`");
  return geluByTanh(x);
}

Results elu(const Call &op) {
  Tensor x = operand(op, "self");
  auto factor = [&](Call::Name name) { return op.as(name, x.element()); };
  Tensor negative = expm1(x * factor("input_scale")) * (factor("alpha") * factor("scale"));
  return where(x <= 0, negative, x * factor("scale"));
}

Results leakyRelu(const Call &op) {
  Tensor x = operand(op, "self");
  return where(x > 0, x, x * op.as("negative_slope", x.element()));
}

/// A number that an integer type cannot hold is no bound, rather than one that has wrapped.
Tensor clampBetween(const Call &op, Call::Name low, Call::Name high) {
  Tensor x = operand(op, "self");
  bool isInteger = x.element().isInteger() && !info(x.element()).isBool();
  auto bound = [&](Call::Name name) {
    if (isInteger && op.isNumber(name))
      return op.as(name, op.b.builder.getI64Type()).saturateTo(x.element());
    return operand(op, name);
  };
  if (op.has(low))
    x = maximum(x, bound(low));
  return op.has(high) ? minimum(x, bound(high)) : x;
}

Results clamp(const Call &op) { return clampBetween(op, "min", "max"); }
Results hardtanh(const Call &op) { return clampBetween(op, "min_val", "max_val"); }

Results copy(const Call &op) { return expand(op.as("src", op.element()), op.shape()); }

} // namespace

Rules unaryRules() {
  return {
      // Every result is converted to its type.
      {"_to_copy clone alias detach lift_fresh lift_fresh_copy",
       [](const Call &op) -> Results { return op.tensor("self"); }},
      {"prims.convert_element_type", [](const Call &op) -> Results { return op.tensor("a"); }},
      {"copy", copy},

      {"neg _neg_view", plain<Kind::Neg>},
      {"bitwise_not", plain<Kind::BitwiseNot>},
      {"logical_not", [](const Call &op) -> Results { return ~operand(op, "self"); }},
      {"abs", ofOwnType<magnitude>},
      {"sign", ofOwnType<signOf>},
      {"sgn", ofOwnType<direction>},
      {"signbit", ofOwnType<signBit>},
      {"angle", angle},
      {"_conj _conj_physical", ofOwnType<conjugate>},
      {"isnan", ofOwnType<isNaN>},
      {"isinf", ofOwnType<isInfinite>},
      {"floor", ofOwnType<rounded<Kind::Floor>>},
      {"ceil", ofOwnType<rounded<Kind::Ceil>>},
      {"round", ofOwnType<rounded<Kind::Round>>},
      {"trunc", ofOwnType<truncated>},
      {"round.decimals", roundToDecimals},
      {"clamp clamp.Tensor clamp_min clamp_min.Tensor clamp_max clamp_max.Tensor", clamp},

      {"reciprocal", ofResultType<+[](Tensor x) { return 1 / x; }>},
      {"sqrt", plain<Kind::Sqrt>},
      {"rsqrt", plain<Kind::Rsqrt>},
      {"exp", plain<Kind::Exp>},
      {"exp2", ofResultType<+[](Tensor x) { return pow(2, x); }>},
      {"expm1", plain<Kind::Expm1>},
      {"log", plain<Kind::Log>},
      {"log2", ofResultType<logarithm<2>>},
      {"log10", ofResultType<logarithm<10>>},
      {"log1p", plain<Kind::Log1P>},
      {"sin", plain<Kind::Sin>},
      {"cos", plain<Kind::Cos>},
      {"tan", plain<Kind::Tan>},
      {"asin", plain<Kind::Asin>},
      {"acos", plain<Kind::Acos>},
      {"atan", plain<Kind::Atan>},
      {"sinh", plain<Kind::Sinh>},
      {"cosh", plain<Kind::Cosh>},
      {"tanh", plain<Kind::Tanh>},
      {"asinh", plain<Kind::Asinh>},
      {"acosh", plain<Kind::Acosh>},
      {"atanh", plain<Kind::Atanh>},
      {"erf", plain<Kind::Erf>},
      {"erfc", plain<Kind::Erfc>},
      {"erfinv", ofResultType<erfInverse>},
      {"lgamma", plain<Kind::Lgamma>},
      {"digamma", ofResultType<digamma>},
      {"polygamma", polygamma},
      {"special_i1e", plain<Kind::BesselI1E>},

      {"relu", ofResultType<+[](Tensor x) { return maximum(x, 0); }>},
      {"sigmoid", plain<Kind::Sigmoid>},
      {"gelu", gelu},
      {"elu", elu},
      {"leaky_relu", leakyRelu},
      {"hardtanh", hardtanh},
  };
}

} // namespace tenon::aten
