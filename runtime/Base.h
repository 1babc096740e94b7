// The runtime is written in the words of base/, such as `Tensor` and `fail`, without qualifiers.
#pragma once

#include "base/Error.h"
#include "base/Tensor.h"

namespace tenon::runtime {
using namespace base;
} // namespace tenon::runtime
