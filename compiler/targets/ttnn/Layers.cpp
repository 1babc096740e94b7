// Activations, softmax, norms and linear layers, as JAX, PyTorch, ONNX and tt-mlir spell them.
#include "compiler/program/ir/Ops.h"
#include "compiler/targets/ttnn/Composites.h"
#include "compiler/targets/ttnn/Ranks.h"

#include <numbers>

using namespace mlir;

namespace tenon::ttnn {
namespace {

using ttir::Tensor;
using Function = fb::CompositeOpType;

/// A function of each row of `x`. Null if `result` is more than that, since it broadcasts.
Match ofRows(Function type, Value x, Tensor result) {
  if (shapeOf(x) != result.shape())
    return std::nullopt;
  Tensor input(result.builder(), asReadBy(x, result));
  if (input.rank() > mostDimensions)
    input = input.flatten(0, input.rank() - mostDimensions);
  return Composite{.type = type, .inputs = {input}, .shape = input.shape()};
}

Value asRow(ttir::Builder &b, Value vector) { return b.reshape(vector, {1, sizeOf(vector)}); }

//===--- Activations, which are `scale * x * gate(x)` ---===//

struct Gate {
  Function type;
  Value x;
  double scale;
};

/// `x`, if `tensor` is `scale * (x + 0.044715 * x^3)`; else null.
Value underCubic(Value tensor, double scale) {
  for (auto [x, term] : eitherOrder(underScale(tensor, scale), Kind::Add)) {
    Product cube(term, x);
    if (cube.removeFactor(x) && cube.removeFactor(x) && cube.removeFactor(x) &&
        cube.isNumber(0.044715))
      return x;
  }
  return {};
}

SmallVector<Gate> gatesThatMayBe(Value factor) {
  using std::numbers::inv_sqrtpi, std::numbers::sqrt2;
  Value besideOne = besideNumber(factor, Kind::Add, 1);
  Value logit = argumentOf(factor, Kind::Sigmoid);
  return {
      {Function::Gelu, underScale(argumentOf(besideOne, Kind::Erf), 1 / sqrt2), 0.5},
      {Function::Gelu, underScale(argumentOf(factor, Kind::Erfc), -1 / sqrt2), 0.5},
      {Function::GeluByTanh, underCubic(argumentOf(besideOne, Kind::Tanh), sqrt2 * inv_sqrtpi),
       0.5},
      {Function::GeluByTanh, underCubic(logit, 2 * sqrt2 * inv_sqrtpi), 1},
      {Function::Silu, logit, 1},
  };
}

//===--- Norms ---===//

/// `x`, if `tensor` is the mean of each row of `x`; else null.
Value underMean(Value tensor) {
  if (!tensor)
    return {};
  Product mean(skipForm(tensor));
  Value x = mean.factors.size() == 1 ? underRowReduction(mean.factors[0], Kind::Add) : Value();
  mean.factors.clear();
  return x && shapeOf(x).back().isStatic() && mean.isNumber(1.0 / shapeOf(x).back().staticValue())
             ? x
             : Value();
}

/// `x`, if `tensor` is `x * x`; else null.
Value underSquare(Value tensor) {
  for (Kind kind : {Kind::Square, Kind::Multiply, Kind::Pow})
    if (Value x = argumentOf(tensor, kind))
      if (Product square(tensor, x);
          square.removeFactor(x) && square.removeFactor(x) && square.isNumber(1))
        return x;
  return {};
}

/// `x`, if `tensor` is `x - mean(x)`; else null.
Value underCentering(Value tensor) {
  Operation *difference = producer(tensor, Kind::Subtract);
  if (!difference)
    return {};
  Value x = skipCasts(difference->getOperand(0)), mean = difference->getOperand(1);
  return isPerRow(mean, x) && underMean(mean) == x ? x : Value();
}

/// `x`, if `tensor` is `mean((x - mean(x))^2)` or `max(0, mean(x^2) - mean(x)^2)`; else null.
Value underVariance(Value tensor) {
  if (Value x = underCentering(underSquare(underMean(tensor))))
    return x;
  Value unbounded = besideNumber(skipForm(tensor), Kind::Maximum, 0);
  Operation *difference = producer(skipForm(unbounded ? unbounded : tensor), Kind::Subtract);
  if (!difference || sizeOf(difference->getOperand(0)) != sizeOf(tensor))
    return {};
  Value x = underSquare(underMean(difference->getOperand(0)));
  return x == underMean(underSquare(skipForm(difference->getOperand(1)))) ? x : Value();
}

/// Whether `product` is a norm without a bias, in which `root` is the square root of `radicand`.
Match matchScaledRows(Tensor product, Value root, Value radicand) {
  for (auto [moment, other] : eitherOrder(skipForm(radicand), Kind::Add)) {
    std::optional<double> epsilon = numberOf(other);
    if (!epsilon || !isPerRow(root, product))
      continue;
    Value centeredInput = underVariance(moment);
    Value x = centeredInput ? centeredInput : underSquare(underMean(moment));
    Product rest(product, x);
    Value scaled = x;
    if (centeredInput) {
      auto *found =
          llvm::find_if(rest.factors, [&](Value each) { return underCentering(each) == x; });
      scaled = found == rest.factors.end() ? Value() : *found;
    }
    bool isInverse = producer(skipForm(root), Kind::Rsqrt);
    if (!scaled || !rest.removeFactor(scaled) ||
        !(isInverse ? rest.removeFactor(root) : rest.removeDivisor(root)))
      continue;
    bool hasWeight = rest.factors.size() == 1 && isPerColumn(rest.factors[0], product);
    Value weight = hasWeight ? rest.factors.pop_back_val() : Value();
    if (!rest.isNumber(1))
      continue;
    Match norm = ofRows(centeredInput ? Function::LayerNorm : Function::RmsNorm, x, product);
    if (norm && weight)
      norm->inputs.push_back(asRow(product.builder(), weight));
    if (norm)
      norm->number = *epsilon;
    return norm;
  }
  return std::nullopt;
}

Match matchNormWithoutBias(Tensor result) {
  Product product(result);
  for (Value root : llvm::concat<Value>(product.factors, product.divisors))
    for (Kind kind : {Kind::Rsqrt, Kind::Sqrt})
      if (Value radicand = argumentOf(skipForm(root), kind))
        if (Match norm = matchScaledRows(result, root, radicand))
          return norm;
  return std::nullopt;
}

} // namespace

Match matchActivation(Tensor result) {
  Product product(result);
  for (Value factor : product.factors)
    for (auto [type, x, scale] : gatesThatMayBe(factor))
      if (Product rest(result, x);
          x && rest.removeFactor(x) && rest.removeFactor(factor) && rest.isNumber(scale))
        return ofRows(type, x, result);
  // `x / (1 + exp(-x))`
  for (Value divisor : product.divisors) {
    Value x = underScale(argumentOf(besideNumber(divisor, Kind::Add, 1), Kind::Exp), -1);
    if (Product rest(result, x);
        x && rest.removeFactor(x) && rest.removeDivisor(divisor) && rest.isNumber(1))
      return ofRows(Function::Silu, x, result);
  }
  return std::nullopt;
}

std::pair<Value, Value> underShiftedExp(Value tensor) {
  Operation *difference = producer(argumentOf(tensor, Kind::Exp), Kind::Subtract);
  if (!difference || !isPerRow(difference->getOperand(1), difference->getOperand(0)))
    return {};
  return {skipCasts(difference->getOperand(0)), skipForm(difference->getOperand(1))};
}

Value underSoftmax(Value tensor) {
  Operation *quotient = producer(tensor, Kind::Div);
  if (!quotient)
    return {};
  Value terms = skipCasts(quotient->getOperand(0)), total = quotient->getOperand(1);
  auto [x, largest] = underShiftedExp(terms);
  if (Value unbounded = besideNumber(largest, Kind::Maximum, -INFINITY))
    largest = unbounded;
  bool isSoftmax = x && underRowReduction(largest, Kind::Maximum) == x && isPerRow(total, terms) &&
                   underRowReduction(total, Kind::Add) == terms;
  return isSoftmax ? x : Value();
}

Match matchSoftmax(Tensor result) {
  Value x = underSoftmax(result);
  return x ? ofRows(Function::Softmax, x, result) : std::nullopt;
}

Match matchNorm(Tensor result) {
  for (auto [product, bias] : eitherOrder(result, Kind::Add)) {
    if (!isPerColumn(bias, product) || shapeOf(product) != result.shape())
      continue;
    Match norm = matchNormWithoutBias({result.builder(), product});
    if (norm && norm->inputs.size() == 2) {
      norm->inputs.push_back(asRow(result.builder(), bias));
      return norm;
    }
  }
  return matchNormWithoutBias(result);
}

Match matchLinear(Tensor result) {
  for (auto [product, bias] : eitherOrder(result, Kind::Add)) {
    auto matmul = skipForm(product).getDefiningOp<program::MatmulOp>();
    if (!matmul || shapeOf(product) != result.shape() || shapeOf(matmul)[0] != 1)
      continue;
    // The columns may be several dimensions of the result, such as heads and their features.
    Shape columns = shapeOf(bias);
    while (!columns.empty() && columns.front() == 1)
      columns = columns.drop_front();
    if (sizeOf(bias) != shapeOf(matmul)[2] || columns != result.shape().take_back(columns.size()))
      continue;
    Composite linear{.type = Function::Linear,
                     .inputs = {matmul.getA(), matmul.getB(), asRow(result.builder(), bias)},
                     .shape = shapeOf(matmul)};
    if (matmul.getTransposeA())
      linear.transposed.push_back(0);
    if (matmul.getTransposeB())
      linear.transposed.push_back(1);
    return linear;
  }
  return std::nullopt;
}

} // namespace tenon::ttnn
