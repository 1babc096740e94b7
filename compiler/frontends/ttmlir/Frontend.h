// TTIR text, tt-mlir's or Tenon's own.
#pragma once

#include "compiler/frontends/Frontend.h"

namespace tenon::ttmlir {

const Frontend &frontend();

} // namespace tenon::ttmlir
