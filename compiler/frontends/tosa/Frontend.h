// TOSA, as text or MLIR bytecode.
#pragma once

#include "compiler/frontends/Frontend.h"

namespace tenon::tosa {

const Frontend &frontend();

} // namespace tenon::tosa
