// Tensors and commands as text, and random tensors.
#pragma once

#include "base/Tensor.h"
#include "format/program_generated.h"

#include <ostream>
#include <random>

namespace tenon::cli {

/// With the fewest digits that tell the value from its neighbours in f32 or f64.
std::string formatElement(const base::Tensor &tensor, int64_t index);

/// As `[1, 0, 2]`.
std::string formatIndex(const base::Dims &shape, int64_t index);

/// Text from a model, without the control characters that a terminal or a picture would act on.
std::string printable(std::string_view text);

/// As nested lists. Of more than 1000 elements, only the corners.
void print(std::ostream &out, const base::Tensor &tensor);

/// Floats are uniform in [-1, 1), and integers in [0, 10), so as to serve as indices.
base::Tensor randomTensor(const base::TensorType &type, std::mt19937_64 &generator);

} // namespace tenon::cli
