// Spreads a kernel's tasks over the process's worker threads.
#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <limits>

namespace tenon::runtime {

using Kernel = void (*)(void *const *buffers, int64_t begin, int64_t end, void *scratch);

inline constexpr int64_t mostTasks = std::numeric_limits<uint32_t>::max();

/// Runs tasks [0, tasks) and returns when all are done. `scratch` is the calling thread's; each
/// worker gets `scratchBytes` of its own. While the workers serve another caller, this one does
/// all of its tasks itself. The caller must be in `DefaultFloatMode`, which new workers inherit.
void runInParallel(Kernel kernel, void *const *buffers, int64_t tasks, void *scratch,
                   size_t scratchBytes);

/// The same for the library's own loops. `body` may throw, and may call this again.
void forEachTask(int64_t tasks, const std::function<void(int64_t task)> &body);

} // namespace tenon::runtime
