// Folds of strided views: what reduction and pooling both come down to.
#pragma once

#include "base/Strided.h"
#include "runtime/Base.h"
#include "runtime/ops/Ops.h"

namespace tenon::runtime {

/// The element that `combiner` changes nothing with.
fb::Scalar identityOf(fb::EltwiseOpType combiner, ElementType type);

/// Each iteration of `kept` gives the next element of the output, from those of `folded`.
Routine prepareFold(fb::EltwiseOpType combiner, ElementType type, const Loops &kept,
                    const Loops &folded);

} // namespace tenon::runtime
