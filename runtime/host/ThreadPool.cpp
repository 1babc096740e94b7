#include "runtime/host/ThreadPool.h"

#include "base/Machine.h"
#include "runtime/Program.h"
#include "runtime/ranks/Ranks.h"

#include <atomic>
#include <chrono>
#include <linux/futex.h>
#include <mutex>
#include <sched.h>
#include <sys/syscall.h>
#include <thread>
#include <unistd.h>
#include <utility>

namespace tenon::runtime {
namespace {

// Two cache lines, since the hardware prefetches them in pairs.
constexpr size_t apart = 128;
// Long enough to bridge serial kernels and the gap between two calls; a wake-up costs some 50 us.
constexpr std::chrono::microseconds spinTime{1000};

/// Polls for a while, then gives the core to whoever needs it. Returns whether `ready` came true.
template <class Condition>
bool spin(Condition ready) {
  for (int i = 0; i < 512; ++i) {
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
  uint32_t begin = 0, end = 0;
};

/// One thread's tasks and all that it needs to start on them, in a single cache line. The other
/// fields may be read only after a claim: then the job cannot end, and so they cannot change.
struct alignas(apart) Share {
  alignas(8) std::atomic<Range> range;
  Kernel kernel = nullptr;
  void *const *buffers = nullptr;

  bool hasTasks() const {
    Range now = range.load();
    return now.begin < now.end;
  }

  /// Runs tasks until none is left, and counts them. Thieves take from the back, so that the owner
  /// keeps the same tasks, and its cache their data, from kernel to kernel.
  uint64_t drain(bool owner, void *const &scratch) {
    uint64_t count = 0;
    for (Range now = range.load(); now.begin < now.end;) {
      uint32_t size = (now.end - now.begin - 1) / 3 + 1;
      uint32_t cut = owner ? now.begin + size : now.end - size;
      Range front{now.begin, cut}, back{cut, now.end};
      if (!range.compare_exchange_weak(now, owner ? back : front))
        continue;
      Range claimed = owner ? front : back;
      kernel(buffers, claimed.begin, claimed.end, scratch);
      count += size;
      now = owner ? back : front;
    }
    return count;
  }
};

class Pool {
public:
  explicit Pool(int threads) : shares(threads), scratches(threads) {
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
    uint64_t count = shares.size();
    auto boundary = [&](uint64_t i) { return uint32_t((tasks * i + count - 1) / count); };
    for (uint64_t i = count; i-- > 0;) {
      shares[i].kernel = kernel;
      shares[i].buffers = buffers;
      shares[i].range.store({boundary(i), boundary(i + 1)}, std::memory_order_release);
    }
    std::atomic_thread_fence(std::memory_order_seq_cst);
    if (asleep.load() && asleep.exchange(false))
      wake();
    // Waits for tasks, not for workers, so one that is slow to wake delays nobody.
    delegated += tasks - work(0, scratch);
    while (!spin([&] { return finished.load(std::memory_order_acquire) == delegated; })) {
    }
  }

private:
  void reserveScratch(size_t bytes) {
    if (bytes <= scratchBytes)
      return;
    size_t each = alignUp(bytes, 4096);
    scratchMemory = Buffer::allocate(each * workers.size());
    scratchBytes = each;
    for (size_t i = 0; i < workers.size(); ++i)
      scratches[i + 1] = scratchMemory.data() + i * each;
  }

  uint64_t work(size_t self, void *const &scratch) {
    uint64_t count = 0;
    for (size_t i = 0; i < shares.size(); ++i)
      count += shares[(self + i) % shares.size()].drain(i == 0, scratch);
    return count;
  }

  void serve(size_t self) {
    using Clock = std::chrono::steady_clock;
    auto called = [&] { return shares[self].hasTasks() || stopping.load(); };
    for (Clock::time_point idleSince{}; !stopping.load();) {
      if (spin(called)) {
        if (uint64_t count = work(self, scratches[self]))
          finished.fetch_add(count, std::memory_order_release);
        idleSince = {};
      } else if (idleSince == Clock::time_point{}) {
        idleSince = Clock::now();
      } else if (Clock::now() - idleSince > spinTime) {
        uint32_t seen = wakeUps.load();
        asleep.store(true);
        if (!called())
          syscall(SYS_futex, &wakeUps, FUTEX_WAIT_PRIVATE, seen, nullptr);
        idleSince = {};
      }
    }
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

  std::vector<Share> shares; // The caller's is the first.
  std::vector<void *> scratches;
  std::vector<std::thread> workers;
  Buffer scratchMemory;
  size_t scratchBytes = 0;
  std::atomic<bool> asleep, stopping;
  std::atomic<uint32_t> wakeUps;
  // Tasks that workers have finished, and have had to, since the pool began.
  alignas(apart) std::atomic<uint64_t> finished;
  alignas(apart) uint64_t delegated = 0;
};

/// Whoever holds the lock may use or replace the pool, which is never destroyed at exit.
struct PoolLock {
  std::atomic<bool> held;

  bool try_lock() { return !held.exchange(true, std::memory_order_acquire); }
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
  if (!lock)
    return kernel(buffers, 0, tasks, scratch);
  if (!pool)
    pool = new Pool(threadCount());
  pool->run(kernel, buffers, tasks, scratch, scratchBytes);
}

void setThreadCount(int count) {
  if (count < 0 || count > CPU_SETSIZE)
    fail("the number of threads must be between 0 and ", CPU_SETSIZE, ", but is ", count);
  std::lock_guard lock(poolLock);
  requestedThreads = count;
  delete std::exchange(pool, nullptr);
}

int threadCount() {
  int count = requestedThreads;
  return count ? count : usableCpus(ranksOnHost());
}

} // namespace tenon::runtime
