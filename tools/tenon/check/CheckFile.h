// Checks the programs in one file.
#pragma once

#include "compiler/driver/Compile.h"

namespace tenon::cli {

/// Returns whether the file checks anything. Throws the reason if it fails.
bool checkFile(const std::filesystem::path &path, const CompileOptions &options);

} // namespace tenon::cli
