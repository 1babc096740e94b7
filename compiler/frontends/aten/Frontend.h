// The front end for PyTorch's ATen ops, as bindings/python/tenon/_torch writes them.
#pragma once

#include "compiler/frontends/Frontend.h"

namespace tenon::aten {

const Frontend &frontend();

} // namespace tenon::aten
