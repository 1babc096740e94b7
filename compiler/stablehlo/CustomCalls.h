// The custom calls that are converted outside CustomCallOps.cpp, which has the table of targets.
// Nothing has checked a call's operands or options, so each of these does that first.
#pragma once

#include "compiler/stablehlo/CustomCallOps.h"

namespace tenon::stablehlo {} // namespace tenon::stablehlo
