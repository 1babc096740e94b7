// Seeded inputs for any program, and its results as bytes to compare.
#pragma once

#include "base/Elements.h"
#include "runtime/Program.h"

#include <random>

namespace tenon::runtime {

/// `program` at seeded sizes below `limit`. Dimensions with one formula get one size. Throws if the
/// sizes break a constraint.
inline Program atSeededSizes(const Program &program, uint64_t seed, int64_t limit) {
  std::vector<TensorType> types;
  for (const Input &input : program.inputs()) {
    TensorType &type = types.emplace_back(input.type);
    for (size_t dim = 0; dim < type.shape.size(); ++dim)
      if (type.shape[dim] == Port::open)
        type.shape[dim] = int64_t(
            std::mt19937_64(seed + std::hash<std::string>()(input.formulas[dim]))() % limit);
  }
  return program.forInputs(types);
}

/// The same at up to `count` sizes that it takes; a program that is not open has just one.
inline std::vector<Program> atSeveralSizes(const Program &program, size_t count) {
  if (!program.isOpen())
    return {program};
  std::vector<Program> sized;
  for (uint64_t seed = 0; seed < 2 * count && sized.size() < count; ++seed) {
    try {
      sized.push_back(atSeededSizes(program, seed, /*limit=*/70));
    } catch (const Error &) {
      continue; // A size of 0, which JAX does not allow.
    }
  }
  require(!sized.empty(), "the program takes none of the seeded sizes");
  return sized;
}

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
