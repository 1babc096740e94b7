#include "base/CompileCount.h"

#include <atomic>

namespace tenon::base {

static std::atomic<int64_t> compiles;

void countCompile() { ++compiles; }
int64_t compileCount() { return compiles; }

} // namespace tenon::base
