// `tenon-load CALLS LOADS FILE...`: the runtime as a busy server uses it. Fails if a result differs
// or if anything grows.
#include "tests/robustness/Programs.h"

#include <atomic>
#include <fstream>
#include <future>
#include <iostream>
#include <latch>
#include <malloc.h>
#include <sys/prctl.h>
#include <thread>

using namespace tenon::runtime;

namespace {

constexpr int threads = 16;
// Sanitizers hold freed memory back, and find leaks themselves.
#if __has_feature(address_sanitizer) || __has_feature(thread_sanitizer)
constexpr bool isSanitized = true;
#else
constexpr bool isSanitized = false;
#endif

struct Request {
  std::vector<Tensor> inputs, expected;
};

struct Served {
  explicit Served(const char *path) : path(path), program(Program::load(path)) {
    // More sizes than a program keeps plans for.
    for (const Program &sized : atSeveralSizes(program, /*count=*/400)) {
      std::vector<Tensor> inputs = seededInputs(sized);
      requests.push_back({inputs, sized(inputs)});
    }
  }

  void call(const Program &loaded, uint64_t seed) const {
    const Request &request = requests[std::mt19937_64(seed)() % requests.size()];
    if (!sameBytes(loaded(request.inputs), request.expected))
      fail(path, ": a result differs");
  }

  const char *path;
  Program program;
  std::vector<Request> requests;
};

struct Usage {
  Usage() {
    // Free pages are the allocator's, and their number depends on how the threads took turns.
    malloc_trim(/*pad=*/0);
    // Pages of files, such as code that first runs late, show among the mappings if they leak.
    int64_t pages = 0, ofFiles = 0;
    std::ifstream("/proc/self/statm") >> pages >> pages >> ofFiles;
    residentBytes = (pages - ofFiles) * 4096;
    std::ifstream maps("/proc/self/maps");
    mappings = std::count(std::istreambuf_iterator(maps), {}, '\n');
    descriptors = std::distance(std::filesystem::directory_iterator("/proc/self/fd"), {});
  }

  int64_t heapBytes = mallinfo2().uordblks, residentBytes = 0, mappings, descriptors;
};

void report(const std::string &work, const Usage &before, int64_t mostBytes, int mostMappings) {
  Usage now;
  int64_t heap = now.heapBytes - before.heapBytes, mappings = now.mappings - before.mappings,
          resident = now.residentBytes - before.residentBytes,
          descriptors = now.descriptors - before.descriptors;
  std::cout << work << ": " << std::showpos << resident << " bytes resident, " << heap
            << " on the heap, " << mappings << " mappings, " << descriptors << " descriptors\n";
  require(descriptors == 0, "descriptors leak");
  require(isSanitized || (std::max(heap, resident) <= mostBytes && mappings <= mostMappings),
          "memory grows");
}

/// Makes `count` calls of `body`, shared among the threads.
void share(int64_t count, const std::function<void(int64_t)> &body) {
  std::atomic<int64_t> next;
  std::vector<std::future<void>> callers(threads);
  for (std::future<void> &caller : callers)
    caller = std::async(std::launch::async, [&] {
      for (int64_t i = next++; i < count; i = next++)
        body(i);
    });
  for (std::future<void> &caller : callers)
    caller.get();
}

/// Holds every thread inside one run, so that the program has all the memory that it ever will.
void saturate(const Served &served) {
  for (const Request &request : served.requests) {
    std::latch inside(threads);
    share(threads, [&](int64_t) {
      bool hasWaited = false;
      served.program(request.inputs, [&](const tenon::fb::Command &, void *const *) {
        if (!std::exchange(hasWaited, true))
          inside.arrive_and_wait();
      });
    });
  }
}

double processSeconds() { return double(std::clock()) / CLOCKS_PER_SEC; }

} // namespace

int main(int argc, char **argv) try {
  require(argc > 3, "expected the number of calls, the number of loads, and .tenon files");
  int64_t calls = std::stoll(argv[1]), loads = std::stoll(argv[2]);
  // Otherwise the kernel may make megabytes resident at any time.
  prctl(PR_SET_THP_DISABLE, 1, 0, 0, 0);
  // `malloc_trim` releases the end of the main heap alone.
  mallopt(M_ARENA_MAX, 1);
  setThreadCount(3);
  std::vector<Served> all(argv + 3, argv + argc);
  auto call = [&](int64_t i) { all[i % all.size()].call(all[i % all.size()].program, i); };
  auto reload = [&](int64_t i) {
    all[i % all.size()].call(Program::load(all[i % all.size()].path), i % all.size());
  };

  std::ranges::for_each(all, saturate);
  share(calls / 10, call);
  Usage warm;
  share(calls, call);
  report(join(calls, " calls from ", threads, " threads"), warm, 1 << 20, threads);

  share(loads / 10, reload);
  // The heap takes a few rounds to settle.
  for (size_t i = 0; i < 4 * all.size(); ++i)
    reload(i);
  warm = {};
  for (int64_t i = 0; i < loads; ++i)
    reload(i);
  report(join(loads, " loads"), warm, 64 << 10, 0);

  using namespace std::chrono_literals;
  std::this_thread::sleep_for(100ms);
  double start = processSeconds();
  std::this_thread::sleep_for(500ms);
  double idle = processSeconds() - start;
  std::cout << "idle for 0.5 s: " << std::noshowpos << idle << " s of CPU\n";
  require(idle < 0.05, "idle workers use the CPU");
} catch (const std::exception &error) {
  std::cerr << error.what() << '\n';
  return 1;
}
