#include "compiler/frontends/ttmlir/Rule.h"

#include <numbers>

using namespace mlir;

namespace tenon::ttmlir {
namespace {

using enum EltwiseOpType;
using std::numbers::inv_sqrtpi, std::numbers::sqrt2;

Array between(const Array &x, Array::Other low, Array::Other high) {
  return x.apply(Maximum, low).apply(Minimum, high);
}

Array truncated(const Array &x) {
  return info(x.element()).isFloat() ? x.apply(Floor).unless(x < 0, x.apply(Ceil)) : x;
}

/// With the divisor's sign, as Python's `%` has.
Results flooredRemainder(S s) {
  Array dividend = s[0].promoted(s.element()).promoted(s[1].element());
  Array divisor = s[1].to(dividend.element());
  Array rest = dividend.apply(Remainder, divisor);
  Array signsDiffer = (rest < 0).apply(Ne, divisor < 0);
  return rest.unless(signsDiffer.apply(BitwiseAnd, rest.truth()), rest + divisor);
}

Results rightShift(S s) {
  Array x = s[0].promoted(s.element());
  return x.apply(info(x.element()).isSigned() ? RightShift : LogicalRightShift,
                 s[1].to(x.element()));
}

constexpr double geluSlope = sqrt2 * inv_sqrtpi, geluCurve = 0.044715;

bool usesTanh(S s) { return s.choice("approximate", {"none", "tanh"}) == "tanh"; }

/// The chance that a normal variable is below `x`. These forms keep the digits of the left tail.
Array normalBelow(S s, const Array &x) {
  return usesTanh(s) ? ((x + x * x * x * geluCurve) * (2 * geluSlope)).apply(Sigmoid)
                     : (x * (-1 / sqrt2)).apply(Erfc) * 0.5;
}

Results geluGradient(S s) {
  Array x = s[1].wide(), below = normalBelow(s, x);
  Array density = usesTanh(s)
                      ? below * (-below + 1) * (x * x * (3 * geluCurve) + 1) * (2 * geluSlope)
                      : (x * x * -0.5).apply(Exp) * (inv_sqrtpi / sqrt2);
  return s[0] * (below + x * density);
}

Results clampScalar(S s) {
  // Integers that give floats keep the fractions of their bounds.
  return s.create("ttir.clamp", Value(s[0].promoted(s.element())), s[0].shape(),
                  {{"min", s.get("min") ? s.get("min") : s.b.builder.getUnitAttr()},
                   {"max", s.get("max") ? s.get("max") : s.b.builder.getUnitAttr()}});
}

Results signbit(S s) {
  if (!info(s[0].element()).isFloat())
    return s[0] < 0;
  Type bits = s.b.builder.getIntegerType(info(s[0].element()).bits);
  return Array(s.b, s.b.elementwise(BitcastConvert, Value(s[0]), bits)) < 0;
}

/// A formula of the first operand, in f32 or wider.
#define OF_X(formula)                                                                              \
  [](S s) -> Results {                                                                             \
    Array x = s[0].wide();                                                                         \
    return formula;                                                                                \
  }

} // namespace

const Rule mixedTypesRule = [](S s) -> Results {
  Kind kind = cast<ElementwiseOp>(s.op).getKind();
  need(s.op->getNumOperands() == info(kind).arity && info(kind).result != EltwiseResult::Any &&
           kind != Clamp && (kind == Where || info(kind).arity < 3),
       "other operands");
  if (kind == Where)
    return s[2].unless(s[0], s[1]);
  // Integers that give a float are divided, or have their root taken, as floats.
  Array x = info(kind).result == EltwiseResult::Same ? s[0].promoted(s.element()) : s[0];
  x = info(x.element()).isFloat() ? x.wide() : x;
  return info(kind).arity == 1 ? x.apply(kind) : x.apply(kind, s[1]);
};

Rules elementwiseRules() {
  return {
      {"relu", IS(s[0].apply(Maximum, 0))},
      {"relu6", IS(between(s[0], 0, 6))},
      {"leaky_relu", OF_X(x.unless(x < 0, x * s.number("parameter")))},
      {"selu", OF_X((x.apply(Expm1) * s.number("alpha", 1.6732632423543772)).unless(x > 0, x) *
                    s.number("scale", 1.0507009873554805))},
      {"gelu", OF_X(x * normalBelow(s, x))},
      {"gelu_bw", geluGradient},
      {"silu", OF_X(x * x.apply(Sigmoid))},
      {"mish", OF_X(x * x.apply(Exp).apply(Log1P).apply(Tanh))},
      {"softsign", OF_X(x / (x.apply(Abs) + 1))},
      {"hardsigmoid", OF_X(between(x + 3, 0, 6) / 6)},
      {"reciprocal", OF_X(x.like(1) / x)},
      {"exp2", OF_X(x.like(2).apply(Pow, x))},
      {"trunc", IS(truncated(s[0]))},
      {"frac", IS(s[0] - truncated(s[0]))},
      {"remainder", flooredRemainder},
      {"right_shift", rightShift},
      {"signbit", signbit},
      {"logical_not", IS(s[0].truth().apply(BitwiseNot))},
      {"logical_and", IS(s[0].truth().apply(BitwiseAnd, s[1].truth()))},
      {"logical_or", IS(s[0].truth() | s[1].truth())},
      {"logical_xor", IS(s[0].truth().apply(BitwiseXor, s[1].truth()))},
      {"clamp_scalar", clampScalar},
      {"clamp_tensor", IS(between(s[0], s[1], s[2]))},
  };
}

} // namespace tenon::ttmlir
