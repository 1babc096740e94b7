// What this process may use of its machine, given its affinity and its control groups.
#pragma once

#include <cstdint>

namespace tenon::runtime {

int usableCpus();
uint64_t usableMemory();

} // namespace tenon::runtime
