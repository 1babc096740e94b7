#include "runtime/Machine.h"

#include "runtime/Ranks.h"

#include <algorithm>
#include <cmath>
#include <filesystem>
#include <fstream>
#include <sched.h>
#include <sys/sysinfo.h>

namespace tenon::runtime {
namespace {

namespace fs = std::filesystem;

/// The least `limitOf(folder)` over the process's groups for `controller` and their ancestors.
template <class Limit>
double tightest(const std::string &controller, Limit limitOf) {
  double least = INFINITY;
  std::ifstream groups("/proc/self/cgroup");
  // A line is `id:controllers:path`, with no controllers in version 2.
  for (std::string id, controllers, path; std::getline(groups, id, ':') &&
                                          std::getline(groups, controllers, ':') &&
                                          std::getline(groups, path);) {
    if (!controllers.empty() && (',' + controllers + ',').find(',' + controller + ',') == path.npos)
      continue;
    // A container has its own group mounted as the root, so the deeper folders may not exist.
    fs::path folder = fs::path("/sys/fs/cgroup") / controllers;
    least = std::min(least, limitOf(folder));
    for (const fs::path &name : fs::path(path).relative_path())
      least = std::min(least, limitOf(folder /= name));
  }
  return least;
}

/// The `index`th number in a file; infinite if it is absent, `max` or negative.
double numberIn(const fs::path &path, int index = 0) {
  std::ifstream file(path);
  double number = 0;
  for (int i = 0; i <= index; ++i)
    file >> number;
  return file && number > 0 ? number : INFINITY;
}

double cpuQuota(const fs::path &group) {
  // `fmin` passes over the NaN of a version whose files are absent.
  return std::fmin(INFINITY, std::fmin(numberIn(group / "cpu.max") / numberIn(group / "cpu.max", 1),
                                       numberIn(group / "cpu.cfs_quota_us") /
                                           numberIn(group / "cpu.cfs_period_us")));
}

double memoryLimit(const fs::path &group) {
  return std::min(numberIn(group / "memory.max"), numberIn(group / "memory.limit_in_bytes"));
}

} // namespace

int usableCpus() {
  cpu_set_t allowed;
  // This fails if the machine has more than the set can hold.
  int cpus = sched_getaffinity(0, sizeof allowed, &allowed) ? CPU_SETSIZE : CPU_COUNT(&allowed);
  // A rank that `mpirun` has bound sees only its part of the CPUs that the ranks share.
  double shared = std::getenv("OMPI_MCA_orte_bound_at_launch") ? get_nprocs() : cpus;
  // Rounded down: workers spin, and a throttled one stalls the others.
  return std::clamp<double>(std::min(shared, tightest("cpu", cpuQuota)) / ranksOnHost(), 1, cpus);
}

uint64_t usableMemory() {
  static const uint64_t bytes = [] {
    struct sysinfo machine{};
    sysinfo(&machine);
    return std::min(tightest("memory", memoryLimit), double(machine.totalram) * machine.mem_unit);
  }();
  return bytes;
}

} // namespace tenon::runtime
