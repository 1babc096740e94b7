// The names by which `tenon-opt` knows the compiler's passes and pipelines.
#pragma once

namespace tenon {

void registerPasses();

} // namespace tenon
