#include "runtime/ranks/Ranks.h"

#include "base/Fork.h"
#include "format/Collectives.h"
#include "runtime/Base.h"
#include "runtime/ranks/Threads.h"

#include <algorithm>
#include <charconv>
#include <dlfcn.h>
#include <filesystem>
#include <iostream>
#include <mutex>
#include <numeric>
#include <unistd.h>

namespace tenon::runtime {
namespace {

int fromLauncher(const char *variable, int least) {
  int value = least;
  if (const char *given = std::getenv(variable))
    std::from_chars(given, given + std::string_view(given).size(), value);
  return std::clamp(value, least, mostRanks);
}

/// Whatever a rank does next with the others, it first tells them. So one that runs something else,
/// or leaves, is found out rather than waited for.
struct Intent {
  enum : uint64_t { Run, Share, Leave } kind; // NOLINT(performance-enum-size): it has no padding.
  uint64_t word;
};

Mutex turn;
MpiTransport *opened = nullptr;
pid_t opener = 0;
constexpr char forkedRank[] = "a process that a rank forked cannot take the rank's place";

void gatherFromAll(const void *own, void *all, size_t bytes) {
  std::vector<int> everyone(rankCount());
  std::iota(everyone.begin(), everyone.end(), 0);
  opened->allGather(everyone, own, all, bytes);
}

std::vector<Intent> announce(Intent own) {
  std::vector<Intent> all(rankCount());
  gatherFromAll(&own, all.data(), sizeof own);
  return all;
}

/// After a failure MPI stays open, which makes `mpirun` end the others.
void leave(int status, void *) {
  if (status != 0 || getpid() != opener || !turn.try_lock() || !opened->isOpen())
    return;
  auto isLeaving = [](Intent intent) { return intent.kind == Intent::Leave; };
  while (!std::ranges::all_of(announce({Intent::Leave, 0}), isLeaving)) {
  }
  opened->close();
}

void open() {
  require(getpid() == opener || !opener, forkedRank);
  opener = getpid();
  Dl_info self{};
  dladdr(&turn, &self);
  auto path = std::filesystem::path(self.dli_fname).replace_filename("libtenon-mpi.so");
  // Tenon's plug-in takes their symbols from the process, as Open MPI's own plug-ins do.
  for (const char *name : {"libmpi.so.40", "libpmix.so.2"})
    if (!dlopen(name, RTLD_NOW | RTLD_GLOBAL))
      fail("several ranks need Open MPI (openmpi-bin): ", dlerror());
  void *library = dlopen(path.c_str(), RTLD_NOW);
  if (!library)
    fail("several ranks need a Tenon that was built with Open MPI (libopenmpi-dev): ", dlerror());
  opened = reinterpret_cast<decltype(&tenonOpenTransport)>(dlsym(library, "tenonOpenTransport"))();
  on_exit(leave, nullptr);
}

std::vector<Intent> agree(Intent own) {
  if (!opened)
    open();
  require(getpid() == opener, forkedRank);
  require(opened->isOpen(), "MPI has been finalized");
  std::vector<Intent> all = announce(own);
  for (size_t rank = 0; rank < all.size(); ++rank) {
    if (all[rank].kind == Intent::Leave)
      fail("rank ", rank, " has ended, but rank ", ownRank(), " still needs it");
    if (all[rank].kind != own.kind || (own.kind == Intent::Run && all[rank].word != own.word))
      fail("rank ", rank, " has another program than rank ", ownRank(),
           "; all must run the same .tenon file");
  }
  return all;
}

} // namespace

int ownRank() { return fromLauncher("OMPI_COMM_WORLD_RANK", 0); }
int rankCount() { return fromLauncher("OMPI_COMM_WORLD_SIZE", 1); }
int ranksOnHost() { return fromLauncher("OMPI_COMM_WORLD_LOCAL_SIZE", 1); }

void joinRanks() {
  if (rankCount() == 1)
    return;
  std::lock_guard lock(turn);
  if (!opened)
    open();
}

void requireRanks(int64_t count) {
  if (threadRank() && count == threadRank()->ranks)
    return;
  if (count != rankCount())
    fail("the program is for ", count, count == 1 ? " rank" : " ranks", ", but has ", rankCount(),
         count == 1 ? "; start it without mpirun"
                    : join("; start it with `mpirun -n ", count, '`'));
}

void runTogether(uint64_t checksum, const std::function<void()> &run) {
  if (threadRank())
    return run();
  std::lock_guard lock(turn);
  agree({Intent::Run, checksum});
  try {
    run();
  } catch (const std::exception &error) {
    std::cerr << join("tenon: error: rank ", ownRank(), ": ", messageOf(error), '\n');
    opened->abort();
  }
}

Transport &transport() { return threadRank() ? threadRank()->transport : *opened; }

int currentRank() {
  static const int ofProcess = ownRank();
  return threadRank() ? threadRank()->rank : ofProcess;
}

std::vector<uint64_t> shareWithRanks(uint64_t word) {
  if (rankCount() == 1)
    return {word};
  std::lock_guard lock(turn);
  std::vector<uint64_t> words;
  for (Intent intent : agree({Intent::Share, word}))
    words.push_back(intent.word);
  return words;
}

std::string concatenateRanks(std::string text) {
  std::lock_guard lock(turn);
  text.resize(std::ranges::max(agree({Intent::Share, text.size()}), {}, &Intent::word).word);
  std::string all(text.size() * rankCount(), '\0');
  gatherFromAll(text.data(), all.data(), text.size());
  std::erase(all, '\0');
  return all;
}

} // namespace tenon::runtime
