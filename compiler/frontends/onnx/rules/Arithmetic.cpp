// Elementwise arithmetic, comparisons and logic.
#include "compiler/frontends/onnx/rules/Common.h"
#include "compiler/support/Constants.h"
#include "compiler/ttir/build/Functions.h"

using namespace mlir;
using namespace tenon::ttir;

namespace tenon::onnx {
namespace {

using enum Kind;

/// The value of a tensor that is one constant throughout.
std::optional<double> constantIn(Tensor x) {
  ElementsAttr splat = splatValue(x);
  if (!splat || info(x.element()).isComplex())
    return std::nullopt;
  APFloat value = exactValue(scalarOf(x.element(), elementBits(splat, 0)));
  bool isInexact = false;
  value.convert(APFloat::IEEEdouble(), APFloat::rmNearestTiesToEven, &isInexact);
  return value.convertToDouble();
}

Tensor divisorOf(const Node &node) {
  Tensor divisor = node.input(1);
  if (divisor.element().isInteger() && constantIn(divisor).value_or(0) == 0)
    node.b.check(notEqual(divisor, 0), "divides an integer by zero");
  return divisor;
}

template <Kind kind>
Results unary(const Node &node) {
  Tensor x = node.input(0);
  return elementwise(kind, widen(x)).to(x.element());
}

/// Unlike a comparison, which is of the values that the model has.
template <Kind kind>
Results arithmetic(const Node &node) {
  Tensor lhs = node.input(0), rhs = kind == Div ? divisorOf(node) : node.input(1);
  need(lhs.element() == rhs.element(), "inputs of one type, not ", lhs.element(), " and ",
       rhs.element());
  return elementwise(kind, widen(lhs), widen(rhs)).to(lhs.element());
}

template <Kind kind>
Results binary(const Node &node) {
  return elementwise(kind, node.input(0), node.input(1));
}

Tensor combineAll(Kind kind, const Node &node) {
  Tensor total = widen(node.input(0));
  for (Tensor next : node.inputs(1))
    total = elementwise(kind, total, widen(next));
  return total;
}

template <Kind kind>
Results variadic(const Node &node) {
  return combineAll(kind, node).to(node.input(0).element());
}

Results mean(const Node &node) {
  return (combineAll(Add, node) / double(node.inputs().size())).to(node.input(0).element());
}

Results modulo(const Node &node) {
  Tensor x = node.input(0), divisor = divisorOf(node);
  if (node.flag("fmod"))
    return fmod(x, divisor);
  Tensor remainder = floorRemainder(x, divisor);
  return isFloat(x) ? copySign(remainder, divisor) : remainder;
}

/// The exponent may be of another type than the base.
Results power(const Node &node) {
  Tensor base = node.input(0), exponent = node.input(1);
  Tensor x = widen(base);
  std::optional<double> known =
      exponent.rank() <= x.rank() && sizeOf(exponent) == 1 ? constantIn(exponent) : std::nullopt;
  // Exporters write the squares of norms and the cube of GELU so.
  if (known == 2 || known == 3)
    return (known == 2 ? x * x : x * x * x).to(base.element());
  if (!isFloat(base) && isFloat(exponent))
    x = x.to(node.b.builder.getF64Type());
  return pow(x, exponent.to(x.element())).to(base.element());
}

Results shift(const Node &node) {
  Tensor x = node.input(0), count = node.input(1);
  if (node.choice("direction", {"LEFT", "RIGHT"}) == "LEFT")
    return x << count;
  return info(x.element()).isSigned() ? arithmeticRightShift(x, count) : x >> count;
}

Results isInfinite(const Node &node) {
  Tensor x = floatsOf(node.input(0));
  Tensor never = node.b.zeros(x.shape(), node.b.builder.getI1Type());
  return (node.flag("detect_positive", true) ? equal(x, INFINITY) : never) |
         (node.flag("detect_negative", true) ? equal(x, -INFINITY) : never);
}

Results clipped(const Node &node) {
  Tensor x = node.input(0);
  auto bound = [&](Node::Name name, size_t input) {
    if (node.has(name))
      return scalarLike(x, node.real(name));
    return node.optionalInput(input) ? node.scalarInput(input) : Tensor();
  };
  if (Tensor least = bound("min", 1))
    x = maximum(x, least);
  if (Tensor most = bound("max", 2))
    x = minimum(x, most);
  return x;
}

Results errorFunction(const Node &node) {
  Tensor x = node.input(0);
  return erf(x.atLeastF32()).to(x.element());
}

Results choose(const Node &node) {
  Tensor ifTrue = node.input(1), ifFalse = node.input(2);
  if (ifTrue.element().isF16() && ifFalse.element().isF16())
    return where(node.input(0), widen(ifTrue), widen(ifFalse)).to(ifTrue.element());
  return where(node.input(0), ifTrue, ifFalse);
}

} // namespace

Rules arithmeticRules() {
  return {
      {"Abs", unary<Abs>},
      {"Acos", unary<Acos>},
      {"Acosh", unary<Acosh>},
      {"Asin", unary<Asin>},
      {"Asinh", unary<Asinh>},
      {"Atan", unary<Atan>},
      {"Atanh", unary<Atanh>},
      {"Ceil", unary<Ceil>},
      {"Cos", unary<Cos>},
      {"Cosh", unary<Cosh>},
      {"Erf", errorFunction},
      {"Exp", unary<Exp>},
      {"Expm1", unary<Expm1>},
      {"Floor", unary<Floor>},
      {"Log", unary<Log>},
      {"Log1p", unary<Log1P>},
      {"Neg", unary<Neg>},
      {"Not BitwiseNot", unary<BitwiseNot>},
      {"Round", unary<Round>},
      {"Sign", unary<Sign>},
      {"Sin", unary<Sin>},
      {"Sinh", unary<Sinh>},
      {"Sqrt", unary<Sqrt>},
      {"Tan", unary<Tan>},
      {"Reciprocal", [](const Node &node) -> Results { return 1 / node.input(0); }},
      {"IsNaN", [](const Node &node) -> Results { return isNaN(node.input(0)); }},
      {"IsInf", isInfinite},

      {"Add", arithmetic<Add>},
      {"Sub", arithmetic<Subtract>},
      {"Mul", arithmetic<Multiply>},
      {"Div", arithmetic<Div>},
      {"Mod", modulo},
      {"Pow", power},
      {"And BitwiseAnd", binary<BitwiseAnd>},
      {"Or BitwiseOr", binary<BitwiseOr>},
      {"Xor BitwiseXor", binary<BitwiseXor>},
      {"BitShift", shift},
      {"Equal", binary<Eq>},
      {"Greater", binary<Gt>},
      {"GreaterOrEqual", binary<Ge>},
      {"Less", binary<Lt>},
      {"LessOrEqual", binary<Le>},

      {"Sum ms.BiasAdd", variadic<Add>},
      {"Max", variadic<Maximum>},
      {"Min", variadic<Minimum>},
      {"Mean", mean},
      {"Clip", clipped},
      {"Where", choose},
  };
}

} // namespace tenon::onnx
