#include "base/Machine.h"

#include "base/Fork.h"

#include <algorithm>
#include <cmath>
#include <cstring>
#include <dlfcn.h>
#include <filesystem>
#include <fstream>
#include <link.h>
#include <sys/sysinfo.h>
#include <vector>

namespace tenon::base {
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

/// The OpenMP runtimes in the process. Wheels bring copies of their own, as `libgomp-a34b.so.1`.
std::vector<std::string> openMpLibraries() {
  std::vector<std::string> paths;
  auto visit = [](dl_phdr_info *library, size_t, void *found) {
    for (const char *name : {"/libgomp", "/libomp", "/libiomp"})
      if (std::strstr(library->dlpi_name, name))
        static_cast<std::vector<std::string> *>(found)->emplace_back(library->dlpi_name);
    return 0;
  };
  dl_iterate_phdr(visit, &paths);
  return paths;
}

/// Under OMP_PROC_BIND, an OpenMP runtime divides the process's CPUs into places as it loads, and
/// binds the main thread to the first. Only it remembers the others.
void addPlaces(void *openMp, cpu_set_t &cpus) {
  auto binding = reinterpret_cast<int (*)()>(dlsym(openMp, "omp_get_proc_bind"));
  auto placeCount = reinterpret_cast<int (*)()>(dlsym(openMp, "omp_get_num_places"));
  auto sizeOfPlace = reinterpret_cast<int (*)(int)>(dlsym(openMp, "omp_get_place_num_procs"));
  auto listPlace = reinterpret_cast<void (*)(int, int *)>(dlsym(openMp, "omp_get_place_proc_ids"));
  if (!binding || !placeCount || !sizeOfPlace || !listPlace || !binding())
    return;
  for (int place = 0; place < placeCount(); ++place) {
    std::vector<int> members(sizeOfPlace(place));
    listPlace(place, members.data());
    for (int cpu : members)
      CPU_SET(cpu, &cpus);
  }
}

/// The first number of OMP_NUM_THREADS, by which launchers share a machine among their processes.
double openMpThreadLimit() {
  const char *setting = std::getenv("OMP_NUM_THREADS");
  long count = setting ? std::strtol(setting, nullptr, 10) : 0;
  return count > 0 ? double(count) : INFINITY;
}

} // namespace

cpu_set_t allowedCpus() {
  cpu_set_t cpus;
  // This fails if the machine has more than the set can hold.
  if (sched_getaffinity(0, sizeof cpus, &cpus) != 0)
    std::memset(&cpus, 0xff, sizeof cpus);
  DelayFork delay; // The loader's lock would stay held.
  for (const std::string &path : openMpLibraries())
    if (void *openMp = dlopen(path.c_str(), RTLD_LAZY | RTLD_NOLOAD)) {
      addPlaces(openMp, cpus);
      dlclose(openMp);
    }
  return cpus;
}

int usableCpus(int ranksOnHost) {
  cpu_set_t allowed = allowedCpus();
  int cpus = CPU_COUNT(&allowed);
  // A rank that `mpirun` has bound sees only its part of the CPUs that the ranks share.
  double shared = std::getenv("OMPI_MCA_orte_bound_at_launch") ? get_nprocs() : cpus;
  double own = std::min(shared, tightest("cpu", cpuQuota)) / ranksOnHost;
  // Rounded down: workers spin, and a throttled one stalls the others.
  return std::clamp<double>(std::min(own, openMpThreadLimit()), 1, cpus);
}

uint64_t usableMemory() {
  DelayFork delay;
  static const uint64_t bytes = [] {
    struct sysinfo machine{};
    sysinfo(&machine);
    return std::min(tightest("memory", memoryLimit), double(machine.totalram) * machine.mem_unit);
  }();
  return bytes;
}

} // namespace tenon::base
