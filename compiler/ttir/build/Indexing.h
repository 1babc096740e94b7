// Gathers and scatters of single elements, whose indices have the rank of the tensor.
#pragma once

#include "compiler/ttir/build/Builder.h"

namespace tenon::ttir {

/// Along dimension 1, `result[i, j] = x[i, index[i, j]]`. Each index is clamped.
Tensor takeAlong(Tensor x, int64_t dim, Tensor index);

/// `x`, with `updates` written or combined where `takeAlong` would read. An index outside is
/// skipped.
Tensor putAlong(Tensor x, int64_t dim, Tensor index, Tensor updates, std::optional<Kind> combiner);

} // namespace tenon::ttir
