// The ttnn target: uses an op of Tenstorrent's TT-NN wherever it has one, and kernels for the rest.
#pragma once

#include "compiler/support/Phase.h"

namespace tenon::ttnn {

/// From simplified TTIR to a program.
Phases phases(const Compilation &compilation);

} // namespace tenon::ttnn
