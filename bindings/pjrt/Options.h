// The options of `jax.jit(compiler_options=...)`.
#pragma once

#include "compiler/driver/Compile.h"

namespace tenon::pjrt {

/// `message` is XLA's serialized CompileOptionsProto. Throws for an option that Tenon lacks.
CompileOptions parseCompileOptions(std::string_view message);

} // namespace tenon::pjrt
