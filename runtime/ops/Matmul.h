// Products of strided matrices: what matmul and convolution both come down to.
#pragma once

#include "base/Strided.h"
#include "runtime/Base.h"
#include "runtime/ops/Ops.h"

namespace tenon::runtime {

/// The strides of each loop are those of the left input, the right input and the output.
struct Contraction {
  Loops batch, rows, columns, depth;
};

Routine prepareContraction(const Contraction &loops, ElementType lhs, ElementType rhs,
                           ElementType result);

} // namespace tenon::runtime
