// Seeded inputs for any program, and its results as bytes to compare.
#pragma once

#include "base/Elements.h"
#include "runtime/Program.h"

#include <random>

namespace tenon::runtime {

inline std::vector<Tensor> seededInputs(const Program &program) {
  std::mt19937 generator(program.inputs().size());
  std::vector<Tensor> inputs;
  for (const Input &input : program.inputs()) {
    const Tensor &tensor = inputs.emplace_back(Tensor::allocate(input.type));
    for (int64_t i = 0; i < input.type.size(); ++i) {
      double value = std::normal_distribution()(generator);
      narrow(&value, 1, input.type.element, tensor.data() + i * info(input.type.element).bytes());
    }
  }
  return inputs;
}

inline bool sameBytes(std::span<const Tensor> a, std::span<const Tensor> b) {
  return std::ranges::equal(a, b, [](const Tensor &x, const Tensor &y) {
    return x.type == y.type && std::equal(x.data(), x.data() + x.type.bytes(), y.data());
  });
}

} // namespace tenon::runtime
