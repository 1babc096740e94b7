// ONNX models, from their own files.
#pragma once

#include "compiler/frontends/Frontend.h"

namespace tenon::onnx {

const Frontend &frontend();

} // namespace tenon::onnx
