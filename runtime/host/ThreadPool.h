// Spreads a kernel's tasks over the process's worker threads.
#pragma once

#include <cstddef>
#include <cstdint>
#include <limits>

namespace tenon::runtime {

using Kernel = void (*)(void *const *buffers, int64_t begin, int64_t end, void *scratch);

inline constexpr int64_t mostTasks = std::numeric_limits<uint32_t>::max();

/// Runs tasks [0, tasks) and returns when all are done. `scratch` is the calling thread's; each
/// worker gets `scratchBytes` of its own. While the workers serve another caller, this one does
/// all of its tasks itself. The caller must be in `DefaultFloatMode`, which new workers inherit.
void runInParallel(Kernel kernel, void *const *buffers, int64_t tasks, void *scratch,
                   size_t scratchBytes);

} // namespace tenon::runtime
