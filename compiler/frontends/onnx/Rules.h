// Which ONNX ops the compiler takes. Including this needs none of MLIR's headers.
#pragma once

#include <string>
#include <vector>

namespace tenon::onnx {

/// As in `Conv`. Those of another domain begin with it, as `com.microsoft.Attention` does.
std::vector<std::string> opsWithRules();

} // namespace tenon::onnx
