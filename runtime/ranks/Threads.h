// Ranks that are threads of one process, as the devices of one JAX script are.
#pragma once

#include "runtime/ranks/Transport.h"

#include <functional>

namespace tenon::runtime {

/// Calls `body` for each rank at once, and for rank 0 on this thread. A program that `body` runs
/// exchanges with the other threads. The first error stops them all, and is thrown.
void runOnThreads(int ranks, const std::function<void(int rank)> &body);

struct ThreadRank {
  int rank, ranks;
  Transport &transport;
};

/// Null outside the `body` of `runOnThreads`.
const ThreadRank *threadRank();

} // namespace tenon::runtime
