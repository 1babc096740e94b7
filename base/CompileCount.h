// How many programs this process has compiled or taken from the cache. The count is kept in the
// runtime, which every entry point shares, so that reading it does not load the compiler.
#pragma once

#include <cstdint>

namespace tenon::base {

void countCompile();
int64_t compileCount();

} // namespace tenon::base
