// Runs a program that is being checked.
#pragma once

#include "runtime/Program.h"

namespace tenon::cli {

/// The results of each rank. Several ranks are started with `mpirun`, as a user would.
std::vector<std::vector<base::Tensor>> runOnRandomInputs(const runtime::Program &program);

} // namespace tenon::cli
