// The emitters are written in the words of codegen/, such as `Expr` and `Index`, without
// qualifiers.
#pragma once

#include "compiler/codegen/Index.h"

namespace tenon::cpu {
using namespace codegen;
} // namespace tenon::cpu
