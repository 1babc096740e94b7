#include "compiler/frontends/ttmlir/Rule.h"
#include "compiler/support/Constants.h"

#include <numbers>

using namespace mlir;

namespace tenon::ttmlir {
namespace {

using std::numbers::inv_sqrtpi, std::numbers::sqrt2;

/// The rule of a formula of one operand.
template <Tensor (*formula)(Tensor)>
Results unary(const Source &op) {
  return formula(op.operand(0));
}

/// The same for a formula of several steps, which computes in f32 or wider.
template <Tensor (*formula)(Tensor)>
Results unaryInF32(const Source &op) {
  return formula(op.operand(0).atLeastF32());
}

Tensor relu(Tensor x) { return maximum(x, 0); }
Tensor relu6(Tensor x) { return clip(x, 0, 6); }
Tensor silu(Tensor x) { return x * sigmoid(x); }
Tensor mish(Tensor x) { return x * tanh(log1p(exp(x))); }
Tensor softsign(Tensor x) { return x / (abs(x) + 1); }
Tensor hardSigmoid(Tensor x) { return relu6(x + 3) / 6; }
Tensor reciprocal(Tensor x) { return 1 / x; }
Tensor powerOfTwo(Tensor x) { return pow(2, x); }
Tensor logicalNot(Tensor x) { return ~x.toBool(); }

Tensor truncate(Tensor x) {
  return info(x.element()).isFloat() ? where(x < 0, ceil(x), floor(x)) : x;
}
Tensor fraction(Tensor x) { return x - truncate(x); }

Tensor signBit(Tensor x) {
  // As an integer, -0 is negative too.
  if (info(x.element()).isFloat())
    x = x.bitcast(IntegerType::get(x.getContext(), info(x.element()).bits));
  return x < 0;
}

Results leakyRelu(const Source &op) {
  Tensor x = op.operand(0).atLeastF32();
  return where(x < 0, x * op.number("parameter"), x);
}

Results selu(const Source &op) {
  Tensor x = op.operand(0).atLeastF32();
  double alpha = op.number("alpha", 1.6732632423543772);
  double scale = op.number("scale", 1.0507009873554805);
  return where(x > 0, x, expm1(x) * alpha) * scale;
}

constexpr double geluSlope = sqrt2 * inv_sqrtpi, geluCurve = 0.044715;

bool usesTanh(const Source &op) { return op.choice("approximate", {"none", "tanh"}) == "tanh"; }

/// The chance that a normal variable is below `x`. These forms keep the digits of the left tail.
Tensor normalCdf(Tensor x, bool byTanh) {
  if (byTanh)
    return sigmoid((x + x * x * x * geluCurve) * (2 * geluSlope));
  return erfc(x * (-1 / sqrt2)) * 0.5;
}

Results gelu(const Source &op) {
  Tensor x = op.operand(0).atLeastF32();
  return x * normalCdf(x, usesTanh(op));
}

Results geluBackward(const Source &op) {
  auto [gradient, input] = op.operands<2>();
  Tensor x = input.atLeastF32(), cdf = normalCdf(x, usesTanh(op));
  Tensor density = usesTanh(op) ? cdf * (1 - cdf) * (x * x * (3 * geluCurve) + 1) * (2 * geluSlope)
                                : exp(x * x * -0.5) * (inv_sqrtpi / sqrt2);
  return gradient * (cdf + x * density);
}

/// With the divisor's sign, as Python's `%` has.
Results flooredRemainder(const Source &op) {
  auto [dividend, divisor] = op.operands<2>();
  dividend = promote(promote(dividend, op.resultElement()), divisor.element());
  divisor = divisor.to(dividend.element());
  Tensor rest = fmod(dividend, divisor);
  Tensor signsDiffer = notEqual(rest < 0, divisor < 0);
  return where(signsDiffer & rest.toBool(), rest + divisor, rest);
}

Results rightShift(const Source &op) {
  auto [x, count] = op.operands<2>();
  x = promote(x, op.resultElement());
  count = count.to(x.element());
  return info(x.element()).isSigned() ? arithmeticRightShift(x, count) : x >> count;
}

template <Kind bitwise>
Results logical(const Source &op) {
  auto [lhs, rhs] = op.operands<2>();
  return elementwise(bitwise, lhs.toBool(), rhs.toBool());
}

Results clampScalar(const Source &op) {
  // Integers that give floats keep the fractions of their bounds.
  Tensor x = promote(op.operand(0), op.resultElement());
  // The verifier reports a placeholder as it would any other wrong bound.
  auto bound = [&](StringRef name) {
    return NamedAttribute(name,
                          op.attribute(name) ? op.attribute(name) : op.b.builder.getUnitAttr());
  };
  // As in PyTorch, the upper bound wins where the two cross.
  auto valueOf = [&](StringRef name) { return exactValue(cast<TypedAttr>(op.attribute(name))); };
  bool areCrossed = isa_and_present<IntegerAttr, FloatAttr>(op.attribute("min")) &&
                    isa_and_present<IntegerAttr, FloatAttr>(op.attribute("max")) &&
                    valueOf("min") > valueOf("max");
  NamedAttribute low("min", bound(areCrossed ? "max" : "min").getValue());
  return op.createVerified("ttir.clamp", x, x.getType(), {low, bound("max")});
}

Results clampTensor(const Source &op) {
  auto [x, low, high] = op.operands<3>();
  return clip(x, low, high);
}

} // namespace

Results mixedElementwise(const Source &op) {
  Kind kind = cast<ElementwiseOp>(op.operation).getKind();
  const EltwiseInfo &row = info(kind);
  bool canMix = row.result != EltwiseResult::Any && kind != Kind::Clamp &&
                (kind == Kind::Where || row.arity < 3);
  need(canMix && op.operation->getNumOperands() == row.arity, "other operands");
  if (kind == Kind::Where) {
    auto [condition, onTrue, onFalse] = op.operands<3>();
    return where(condition, onTrue, onFalse);
  }
  // Integers that give a float are divided, or have their root taken, as floats.
  Tensor x = op.operand(0);
  if (row.result == EltwiseResult::Same)
    x = promote(x, op.resultElement());
  if (info(x.element()).isFloat())
    x = x.atLeastF32();
  return row.arity == 1 ? elementwise(kind, x) : elementwise(kind, x, op.operand(1));
}

Rules elementwiseRules() {
  return {
      {"relu", unary<relu>},
      {"relu6", unary<relu6>},
      {"leaky_relu", leakyRelu},
      {"selu", selu},
      {"gelu", gelu},
      {"gelu_bw", geluBackward},
      {"silu", unaryInF32<silu>},
      {"mish", unaryInF32<mish>},
      {"softsign", unaryInF32<softsign>},
      {"hardsigmoid", unaryInF32<hardSigmoid>},
      {"reciprocal", unaryInF32<reciprocal>},
      {"exp2", unaryInF32<powerOfTwo>},
      {"trunc", unary<truncate>},
      {"frac", unary<fraction>},
      {"remainder", flooredRemainder},
      {"right_shift", rightShift},
      {"signbit", unary<signBit>},
      {"logical_not", unary<logicalNot>},
      {"logical_and", logical<Kind::BitwiseAnd>},
      {"logical_or", logical<Kind::BitwiseOr>},
      {"logical_xor", logical<Kind::BitwiseXor>},
      {"clamp_scalar", clampScalar},
      {"clamp_tensor", clampTensor},
  };
}

} // namespace tenon::ttmlir
