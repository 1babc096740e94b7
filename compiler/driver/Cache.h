// Keeps compiled programs on disk, so that a second start of a script compiles nothing.
#pragma once

#include "compiler/driver/Compile.h"

namespace tenon {

/// What `compile` gives, from the cache if it is there. docs/python.md describes the settings.
base::Buffer compileCached(std::string_view model, const std::string &fileName,
                           const CompileOptions &options);

} // namespace tenon
