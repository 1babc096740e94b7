// Which ATen ops the compiler takes. Including this needs none of MLIR's headers.
#pragma once

#include <string>
#include <vector>

namespace tenon::aten {

/// As in `add.Tensor`, or `relu` for a default overload. Those of another namespace begin with it.
std::vector<std::string> opsWithRules();

} // namespace tenon::aten
