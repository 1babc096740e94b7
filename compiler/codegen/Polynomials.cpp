#include "compiler/codegen/Polynomials.h"

#include <cmath>
#include <numbers>

using namespace mlir;

namespace tenon::codegen {

/// Newton's divided differences, multiplied out.
Coefficients fitPolynomial(function_ref<long double(long double)> function, double low, double high,
                           int terms) {
  std::vector<long double> nodes(terms), values(terms);
  for (int i = 0; i < terms; ++i) {
    nodes[i] = (low + high) / 2 + (high - low) / 2 * std::cos(std::numbers::pi * (i + 0.5) / terms);
    values[i] = function(nodes[i]);
  }
  for (int order = 1; order < terms; ++order)
    for (int i = terms - 1; i >= order; --i)
      values[i] = (values[i] - values[i - 1]) / (nodes[i] - nodes[i - order]);
  for (int node = terms - 2; node >= 0; --node)
    for (int i = node; i < terms - 1; ++i)
      values[i] -= nodes[node] * values[i + 1];
  return {values.rbegin(), values.rend()};
}

/// By Horner's rule.
Expr polynomial(Expr x, ArrayRef<double> coefficients) {
  Expr sum = x.like(coefficients.consume_front());
  // Two terms at a step halve the latency of a long one. The last step's rounding counts most.
  constexpr size_t longFrom = 8;
  if (coefficients.size() >= longFrom) {
    Expr square = x * x;
    while (coefficients.size() > 2) {
      Expr pair = x.like(coefficients[0]).fma(x, coefficients[1]);
      sum = sum.fma(square, pair);
      coefficients = coefficients.drop_front(2);
    }
  }
  for (double coefficient : coefficients)
    sum = sum.fma(x, coefficient);
  return sum;
}

Expr series(Expr x, int terms, function_ref<double(int)> term) {
  return polynomial(x, llvm::map_to_vector(llvm::reverse(llvm::seq(terms)), term));
}

} // namespace tenon::codegen
