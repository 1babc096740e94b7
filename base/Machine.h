// What this process may use of its machine, given its affinity and its control groups.
#pragma once

#include <cstdint>
#include <sched.h>

namespace tenon::runtime {

/// Those of the calling thread, before OpenMP bound it to one.
cpu_set_t allowedCpus();
/// How many threads to run on them.
int usableCpus();
uint64_t usableMemory();

} // namespace tenon::runtime
