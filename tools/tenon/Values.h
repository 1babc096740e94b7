// Tensors as text, and random ones.
#pragma once

#include "runtime/Tensor.h"

#include <ostream>
#include <random>

namespace tenon::cli {

/// With the fewest digits that tell the value from its neighbours in f32 or f64.
std::string formatElement(const runtime::Tensor &tensor, int64_t index);

/// As nested lists. Of more than 1000 elements, only the corners.
void print(std::ostream &out, const runtime::Tensor &tensor);

/// Floats are uniform in [-1, 1), and integers in [0, 10), so as to serve as indices.
runtime::Tensor randomTensor(const runtime::TensorType &type, std::mt19937_64 &generator);

} // namespace tenon::cli
