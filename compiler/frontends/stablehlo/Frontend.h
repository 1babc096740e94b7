// StableHLO, as text, portable bytecode or a `jax.export` file.
#pragma once

#include "compiler/frontends/Frontend.h"

namespace tenon::stablehlo {

const Frontend &frontend();

} // namespace tenon::stablehlo
