#include "compiler/frontends/onnx/rules/Activations.h"

#include "compiler/frontends/onnx/read/Model.h"
#include "compiler/frontends/onnx/rules/Common.h"
#include "compiler/ttir/build/Functions.h"

using namespace mlir;
using namespace tenon::ttir;

namespace tenon::onnx {
namespace {

Tensor softplus(Tensor x) { return maximum(x, 0) + log1p(exp(-abs(x))); }
Tensor elu(Tensor x, double alpha) { return where(x < 0, expm1(x) * alpha, x); }
Tensor swish(Tensor x, double alpha) { return x * sigmoid(alpha == 1 ? x : x * alpha); }

Tensor shrink(Tensor x, double bias, double threshold) {
  Tensor real = x.atLeastF32();
  return where(real < -threshold, real + bias, where(real > threshold, real - bias, 0));
}

// clang-format off
constexpr Activation activations[] = {
    {"Relu", [](Tensor x, double, double) { return maximum(x, 0); }},
    {"Sigmoid", [](Tensor x, double, double) { return sigmoid(x); }},
    {"Tanh", [](Tensor x, double, double) { return tanh(x); }},
    {"Softplus", [](Tensor x, double, double) { return softplus(x); }},
    {"Softsign", [](Tensor x, double, double) { return x / (1 + abs(x)); }},
    {"Mish", [](Tensor x, double, double) { return x * tanh(softplus(x)); }},
    {"HardSwish", [](Tensor x, double, double) { return x * clip(x * (1.0 / 6) + 0.5, 0, 1); }},
    {"LeakyRelu", [](Tensor x, double alpha, double) { return where(x < 0, x * alpha, x); },
     {{{"alpha", 0.01}}}},
    {"ThresholdedRelu", [](Tensor x, double alpha, double) { return where(x > alpha, x, 0); },
     {{{"alpha", 1}}}},
    {"Elu", [](Tensor x, double alpha, double) { return elu(x, alpha); }, {{{"alpha", 1}}}},
    {"Celu", [](Tensor x, double alpha, double) { return where(x < 0, expm1(x / alpha) * alpha, x); },
     {{{"alpha", 1}}}},
    {"Selu", [](Tensor x, double alpha, double gamma) { return elu(x, alpha) * gamma; },
     {{{"alpha", 1.6732632423543772}, {"gamma", 1.0507009873554805}}}},
    {"Swish", [](Tensor x, double alpha, double) { return swish(x, alpha); }, {{{"alpha", 1}}}},
    {"HardSigmoid", [](Tensor x, double alpha, double beta) { return clip(x * alpha + beta, 0, 1); },
     {{{"alpha", 0.2}, {"beta", 0.5}}}},
    {"Shrink", shrink, {{{"bias", 0}, {"lambd", 0.5}}}},
};

/// These are only attributes of other ops.
constexpr Activation namedOnly[] = {
    {"Clip", [](Tensor x, double least, double most) { return clip(x, least, most); },
     {{{"min", -INFINITY}, {"max", INFINITY}}}},
    {"Affine", [](Tensor x, double alpha, double beta) { return x * alpha + beta; },
     {{{"alpha", 1}, {"beta", 0}}}},
    {"ScaledTanh", [](Tensor x, double alpha, double beta) { return tanh(x * beta) * alpha; },
     {{{"alpha", 1}, {"beta", 1}}}},
};
// clang-format on

template <size_t row>
Results activate(const Node &node) {
  const auto &[name, formula, parameters] = activations[row];
  auto valueOf = [&](std::pair<StringRef, double> parameter) {
    return parameter.first.empty() ? 0 : node.real(parameter.first, parameter.second);
  };
  Tensor x = node.input(0);
  return formula(widen(x), valueOf(parameters[0]), valueOf(parameters[1])).to(x.element());
}

Tensor geluOf(const Node &node, Tensor x) {
  return node.choice("approximate", {"none", "tanh"}) == "none" ? gelu(x) : geluByTanh(x);
}

/// The formula takes the first input, and the second if there is one, both widened.
template <Tensor (*formula)(const Node &, Tensor, Tensor)>
Results ofFloats(const Node &node) {
  Tensor x = node.input(0), other = node.optionalInput(1);
  return formula(node, floatsOf(x), other ? floatsOf(other) : other).to(x.element());
}

Tensor biased(Tensor x, Tensor bias) { return bias ? x + bias : x; }

Tensor gated(Tensor gate, Tensor value) {
  need(value && demandEqual(gate.shape(), value.shape()), "two inputs of one shape");
  return gate * value;
}

Tensor geluAfterBias(const Node &node, Tensor x, Tensor bias) {
  return geluOf(node, biased(x, bias));
}
Tensor fastGelu(const Node &, Tensor x, Tensor bias) { return geluByTanh(biased(x, bias)); }
Tensor quickGelu(const Node &node, Tensor x, Tensor bias) {
  return swish(biased(x, bias), node.real("alpha", 1.702));
}
Tensor geGlu(const Node &node, Tensor gate, Tensor value) {
  return gated(geluOf(node, gate), value);
}
Tensor swiGlu(const Node &node, Tensor gate, Tensor value) {
  return gated(swish(gate, node.real("alpha", 1)), value);
}
Tensor splitGelu(const Node &, Tensor x, Tensor bias) {
  x = biased(x, bias);
  Size half = x.size(-1) / 2;
  return gated(gelu(x.slice(-1, half, x.size(-1))), x.slice(-1, 0, half));
}

Results parametricRelu(const Node &node) {
  Tensor x = node.input(0);
  return where(x < 0, x * node.input(1).broadcastTo(x.shape()), x);
}

} // namespace

const Activation &activationNamed(StringRef name) {
  auto all = llvm::concat<const Activation>(activations, namedOnly);
  auto found = llvm::find_if(
      all, [&](const Activation &each) { return each.name.equals_insensitive(name); });
  need(found != all.end(), "a known activation, not ", quoted(name));
  return *found;
}

Tensor applyActivation(const Node &node, Tensor x, ArrayRef<double> parameters) {
  if (!node.has("activation"))
    return x;
  const Activation &activation = activationNamed(node.text("activation", ""));
  auto valueOf = [&](size_t number) {
    return number < parameters.size() ? parameters[number] : activation.parameters[number].second;
  };
  return activation.formula(x, valueOf(0), valueOf(1));
}

Rules activationRules() {
  Rules rules = {
      {"Gelu ms.Gelu ms.BiasGelu", ofFloats<geluAfterBias>},
      {"ms.FastGelu", ofFloats<fastGelu>},
      {"ms.QuickGelu", ofFloats<quickGelu>},
      {"ms.BiasSplitGelu", ofFloats<splitGelu>},
      {"GeGLU", ofFloats<geGlu>},
      {"SwiGLU", ofFloats<swiGlu>},
      {"PRelu", parametricRelu},
  };
  [&]<size_t... rows>(std::index_sequence<rows...>) {
    (rules.emplace_back(activations[rows].name, activate<rows>), ...);
  }(std::make_index_sequence<std::size(activations)>());
  return rules;
}

} // namespace tenon::onnx
