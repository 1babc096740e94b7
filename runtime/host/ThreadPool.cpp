// Work stealing. Each thread is given an equal range of a kernel's tasks, and then helps the
// others.
#include "runtime/host/ThreadPool.h"

#include "base/Machine.h"
#include "runtime/Program.h"
#include "runtime/ranks/Ranks.h"

#include <atomic>
#include <chrono>
#include <linux/futex.h>
#include <mutex>
#include <optional>
#include <sched.h>
#include <sys/syscall.h>
#include <thread>
#include <unistd.h>

namespace tenon::runtime {
namespace {

// Two cache lines, since the hardware prefetches them in pairs.
constexpr size_t noFalseSharing = 128;
// Long enough to bridge serial kernels and the gap between two calls; a wake-up costs some 50 us.
constexpr std::chrono::microseconds spinTime{1000};

/// Polls for a while, then gives the core to whoever needs it. Returns whether `ready` came true.
template <class Condition>
bool spin(Condition ready) {
  constexpr int polls = 512;
  for (int i = 0; i < polls; ++i) {
    if (ready())
      return true;
#ifdef __x86_64__
    __builtin_ia32_pause();
#else
    asm volatile("yield");
#endif
  }
  sched_yield();
  return false;
}

struct Range {
  uint32_t size() const { return end - begin; }

  uint32_t begin = 0, end = 0;
};

/// One thread's tasks and all that it needs to start on them, in a single cache line. The other
/// fields may be read only after a claim: then the call cannot end, and so they cannot change.
struct alignas(noFalseSharing) TaskQueue {
  alignas(8) std::atomic<Range> range;
  Kernel kernel = nullptr;
  void *const *buffers = nullptr;

  bool hasTasks() const { return range.load().size() > 0; }

  /// Runs tasks until none is left, and counts them. Thieves take from the back, so that the owner
  /// keeps the same tasks, and its cache their data, from kernel to kernel. `scratch` is a
  /// reference because it too may be read only after a claim.
  uint64_t drain(bool isOwner, void *const &scratch) {
    uint64_t count = 0;
    Range left = range.load();
    while (left.size() > 0) {
      // A third, rounded up: few claims at first, and single tasks at the end to even out the load.
      uint32_t size = (left.size() - 1) / 3 + 1;
      uint32_t cut = isOwner ? left.begin + size : left.end - size;
      Range front{left.begin, cut}, back{cut, left.end};
      Range claimed = isOwner ? front : back;
      Range rest = isOwner ? back : front;
      // If another thread was quicker, this reloads `left`.
      bool isClaimed = range.compare_exchange_weak(left, rest);
      if (!isClaimed)
        continue;
      kernel(buffers, claimed.begin, claimed.end, scratch);
      count += size;
      left = rest;
    }
    return count;
  }
};

class Pool {
public:
  explicit Pool(int threads) : queues(threads), scratches(threads) {
    cpu_set_t cpus = allowedCpus();
    try {
      for (int self = 1; self < threads; ++self) {
        workers.emplace_back([this, self] { serve(self); });
        // It would inherit the caller's, which OpenMP may have narrowed to one core.
        pthread_setaffinity_np(workers.back().native_handle(), sizeof cpus, &cpus);
      }
    } catch (const std::system_error &error) {
      stop();
      fail("cannot start ", threads, " threads: ", error.what());
    }
  }
  ~Pool() { stop(); }

  void run(Kernel kernel, void *const *buffers, uint64_t tasks, void *scratch, size_t bytes) {
    reserveScratch(bytes);
    uint64_t count = queues.size();
    auto boundary = [&](uint64_t i) { return uint32_t((tasks * i + count - 1) / count); };
    for (uint64_t i = count; i-- > 0;) {
      queues[i].kernel = kernel;
      queues[i].buffers = buffers;
      queues[i].range.store({boundary(i), boundary(i + 1)}, std::memory_order_release);
    }
    std::atomic_thread_fence(std::memory_order_seq_cst);
    wakeIfAsleep();
    uint64_t doneHere = work(/*self=*/0, scratch);
    delegated += tasks - doneHere;
    waitForDelegated();
  }

private:
  /// Waits for tasks, not for workers, so one that is slow to wake delays nobody.
  void waitForDelegated() {
    auto areFinished = [&] { return finished.load(std::memory_order_acquire) == delegated; };
    bool isDone = false;
    while (!isDone)
      isDone = spin(areFinished);
  }

  void reserveScratch(size_t bytes) {
    if (bytes <= scratchBytes)
      return;
    constexpr size_t pageBytes = 4096;
    size_t each = alignUp(bytes, pageBytes);
    scratchMemory = Buffer::allocate(each * workers.size());
    scratchBytes = each;
    for (size_t i = 0; i < workers.size(); ++i)
      scratches[i + 1] = scratchMemory.data() + i * each;
  }

  /// Drains its own queue and then every other, and counts the tasks.
  uint64_t work(size_t self, void *const &scratch) {
    uint64_t count = 0;
    for (size_t i = 0; i < queues.size(); ++i) {
      TaskQueue &queue = queues[(self + i) % queues.size()];
      count += queue.drain(/*isOwner=*/i == 0, scratch);
    }
    return count;
  }

  bool isCalled(size_t self) const { return queues[self].hasTasks() || stopping.load(); }

  /// A worker's life.
  void serve(size_t self) {
    using Clock = std::chrono::steady_clock;
    std::optional<Clock::time_point> idleSince;
    while (!stopping.load()) {
      bool hasWork = spin([&] { return isCalled(self); });
      if (hasWork) {
        uint64_t count = work(self, scratches[self]);
        if (count > 0)
          finished.fetch_add(count, std::memory_order_release);
        idleSince.reset();
      } else if (!idleSince) {
        idleSince = Clock::now();
      } else if (Clock::now() - *idleSince > spinTime) {
        sleepUntilCalled(self);
        idleSince.reset();
      }
    }
  }

  /// Either this sees the new tasks, or the caller sees `asleep` and changes `wakeUps`.
  void sleepUntilCalled(size_t self) {
    uint32_t seen = wakeUps.load();
    asleep.store(true);
    if (!isCalled(self))
      syscall(SYS_futex, &wakeUps, FUTEX_WAIT_PRIVATE, seen, nullptr);
  }

  void wakeIfAsleep() {
    // Reading first spares the usual call a write to a line that the workers read.
    if (!asleep.load())
      return;
    bool wasAsleep = asleep.exchange(false);
    if (wasAsleep)
      wake();
  }

  void wake() {
    ++wakeUps;
    syscall(SYS_futex, &wakeUps, FUTEX_WAKE_PRIVATE, std::numeric_limits<int>::max());
  }

  void stop() {
    stopping.store(true);
    wake();
    for (std::thread &worker : workers)
      worker.join();
  }

  std::vector<TaskQueue> queues; // The caller's is the first.
  std::vector<void *> scratches;
  std::vector<std::thread> workers;
  Buffer scratchMemory;
  size_t scratchBytes = 0;
  std::atomic<bool> asleep, stopping;
  std::atomic<uint32_t> wakeUps;
  // Tasks that workers have finished, and have had to, since the pool began.
  alignas(noFalseSharing) std::atomic<uint64_t> finished;
  alignas(noFalseSharing) uint64_t delegated = 0;
};

/// Whoever holds the lock may use or replace the pool, which is never destroyed at exit.
struct PoolLock {
  std::atomic<bool> held;

  // Reading first spares the threads of a task, which ask again and again, a write to one line.
  bool try_lock() { return !held.load() && !held.exchange(true, std::memory_order_acquire); }
  void unlock() { held.store(false, std::memory_order_release); }
  void lock() {
    while (!try_lock())
      sched_yield();
  }
} poolLock;
Pool *pool = nullptr;
std::atomic<int> requestedThreads;

// A child has none of its parent's workers, and starts its own.
[[maybe_unused]] const int forkHandler = pthread_atfork(nullptr, nullptr, [] {
  pool = nullptr;
  poolLock.unlock();
});

} // namespace

void runInParallel(Kernel kernel, void *const *buffers, int64_t tasks, void *scratch,
                   size_t scratchBytes) {
  std::unique_lock lock(poolLock, std::try_to_lock);
  if (!lock) {
    kernel(buffers, 0, tasks, scratch);
    return;
  }
  if (!pool)
    pool = new Pool(threadCount());
  pool->run(kernel, buffers, tasks, scratch, scratchBytes);
}

void forEachTask(int64_t tasks, const std::function<void(int64_t)> &body) {
  if (tasks == 1)
    return body(0);
  struct Loop {
    const std::function<void(int64_t)> &body;
    std::atomic<bool> hasFailed = false;
    std::exception_ptr firstError = nullptr;
  } loop{body};
  auto runRange = [](void *const *buffers, int64_t begin, int64_t end, void *) {
    Loop &shared = *static_cast<Loop *>(buffers[0]);
    try {
      for (int64_t task = begin; task < end; ++task)
        shared.body(task);
    } catch (...) {
      if (!shared.hasFailed.exchange(true))
        shared.firstError = std::current_exception();
    }
  };
  require(tasks <= mostTasks, "an op has too many tasks");
  void *buffers[] = {&loop};
  runInParallel(runRange, buffers, tasks, /*scratch=*/nullptr, /*scratchBytes=*/0);
  if (loop.firstError)
    std::rethrow_exception(loop.firstError);
}

void setThreadCount(int count) {
  if (count < 0 || count > CPU_SETSIZE)
    fail("the number of threads must be between 0 and ", CPU_SETSIZE, ", but is ", count);
  std::lock_guard lock(poolLock);
  requestedThreads = count;
  delete pool;
  pool = nullptr;
}

int threadCount() {
  int count = requestedThreads;
  return count ? count : usableCpus(ranksOnHost());
}

} // namespace tenon::runtime
