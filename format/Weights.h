// How the writer orders a file's weights, so that programs can share them.
#pragma once

#include <cstdint>

namespace tenon {

/// Of every weight and every tensor in the arena: a cache line, and the widest vector.
inline constexpr uint64_t tensorAlignment = 64;

/// Weights of this size and more are *large*. They come after all the others, and each is kept
/// once, in memory and in the compile cache. A smaller one is not worth its own pages or file.
inline constexpr uint64_t largeWeightBytes = 16 << 10;

} // namespace tenon
