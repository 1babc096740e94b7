// What this process may use of its machine, given its affinity and its control groups.
#pragma once

#include <cstdint>
#include <sched.h>

namespace tenon::base {

/// Those of the calling thread, before OpenMP bound it to one.
cpu_set_t allowedCpus();
/// How many threads to run on them, if this many processes of one job share the host.
int usableCpus(int ranksOnHost);
uint64_t usableMemory();

} // namespace tenon::base
