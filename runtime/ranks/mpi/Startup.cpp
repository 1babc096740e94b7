// `mpirun` overlooks a rank that exits with 0 before any rank has started MPI, and `MPI_Init` then
// waits for it. So another thread watches `mpirun`'s table of processes, through PMIx.
#include "runtime/ranks/mpi/Startup.h"

#include "runtime/Base.h"

#include <algorithm>
#include <csignal>
#include <future>
#include <iostream>
#include <mpi.h>
#include <pmix.h>
#include <span>
#include <string>
#include <vector>

namespace tenon::runtime {
namespace {

struct Process {
  pmix_rank_t rank;
  std::string host;
  pid_t pid;
  pmix_proc_state_t state;

  /// Only for a process on this host.
  bool exists() const { return kill(pid, 0) == 0 || errno == EPERM; }
};

std::vector<Process> processesOf(const pmix_nspace_t job) {
  pmix_info_t qualifier{};
  PMIx_Info_load(&qualifier, PMIX_NSPACE, job, PMIX_STRING);
  char key[] = PMIX_QUERY_PROC_TABLE;
  char *keys[] = {key, nullptr};
  pmix_query_t query{keys, &qualifier, 1};
  pmix_info_t *answers = nullptr;
  size_t count = 0;
  std::vector<Process> processes;
  if (PMIx_Query_info(&query, 1, &answers, &count) == PMIX_SUCCESS && count == 1 &&
      answers->value.type == PMIX_DATA_ARRAY && answers->value.data.darray->type == PMIX_INFO) {
    const pmix_data_array_t &table = *answers->value.data.darray;
    for (const pmix_info_t &row : std::span(static_cast<pmix_info_t *>(table.array), table.size)) {
      const pmix_proc_info_t &info = *row.value.data.pinfo;
      processes.push_back(
          {info.proc.rank, info.hostname ? info.hostname : "", info.pid, info.state});
    }
  }
  PMIX_INFO_FREE(answers, count);
  PMIX_INFO_DESTRUCT(&qualifier);
  return processes;
}

/// Open MPI 4 gives "undefined" as the state of a process that has ended. On its own host it does
/// so too for one that has only closed its output, so there the kernel decides.
bool hasEnded(const Process &other, const Process &self) {
  bool isListedAsEnded = other.pid > 0 && (other.state == PMIX_PROC_STATE_UNDEF ||
                                           other.state >= PMIX_PROC_STATE_TERMINATED);
  // Inside a container, not even this process has the id that the table gives it.
  return isListedAsEnded && (other.host != self.host || (self.exists() && !other.exists()));
}

void exitIfARankHasEnded(const pmix_proc_t &name) {
  std::vector<Process> processes = processesOf(name.nspace);
  auto self = std::ranges::find(processes, name.rank, &Process::rank);
  for (const Process &other : processes)
    if (self != processes.end() && hasEnded(other, *self)) {
      std::cerr << "tenon: error: rank " + std::to_string(other.rank) + " has ended, but rank " +
                       std::to_string(name.rank) + " still needs it\n";
      _exit(1); // Nothing brings the other thread back from `MPI_Init`.
    }
}

} // namespace

void startMpi() {
  pmix_proc_t name{};
  if (PMIx_Init(&name, nullptr, 0) != PMIX_SUCCESS)
    fail("cannot reach the mpirun that started this rank");
  std::promise<void> started;
  auto watcher = std::async(std::launch::async, [&name, isStarted = started.get_future()] {
    while (isStarted.wait_for(std::chrono::seconds(1)) == std::future_status::timeout)
      exitIfARankHasEnded(name);
  });
  int threading = 0;
  MPI_Init_thread(nullptr, nullptr, MPI_THREAD_SERIALIZED, &threading);
  started.set_value();
  watcher.get();
  PMIx_Finalize(nullptr, 0); // MPI has a reference of its own.
}

} // namespace tenon::runtime
