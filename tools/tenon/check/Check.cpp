// `tenon check`: a process for each file, so that a crash or a hang fails that file alone.

#include "base/Descriptor.h"
#include "compiler/driver/Progress.h"
#include "runtime/Program.h"
#include "tools/tenon/Commands.h"
#include "tools/tenon/check/CheckFile.h"

#include <algorithm>
#include <iostream>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>

namespace tenon::cli {

using namespace runtime;
namespace fs = std::filesystem;

namespace {

/// Also a worker's exit status. None is 0 or 1, which a library that gives up might exit with.
enum Verdict : uint8_t { Passed = 10, Failed, Skipped };

struct Worker {
  fs::path file;
  /// Its standard error, where it leaves the reason for a failure.
  Descriptor messages{memfd_create("tenon-check", 0), "start a worker"};
};

std::vector<fs::path> findFiles(const std::vector<std::string> &paths) {
  std::vector<fs::path> files;
  for (const std::string &path : paths) {
    if (!fs::exists(path))
      fail("cannot read ", path, ": No such file or directory");
    if (!fs::is_directory(path)) {
      files.emplace_back(path);
      continue;
    }
    size_t first = files.size();
    for (const fs::directory_entry &entry : fs::recursive_directory_iterator(path))
      if (entry.path().extension() == ".mlir" && !entry.is_directory())
        files.push_back(entry);
    if (files.size() == first)
      fail("the folder ", path, " has no .mlir file");
    std::sort(files.begin() + first, files.end());
  }
  return files;
}

/// Starts LLVM once, rather than in every worker, and fails at once for a bad option.
void warmUp(CompileOptions options) {
  options.entry.clear();
  options.dumpIr.clear();
  compile("func.func @main(%x: tensor<9xf32>) -> tensor<9xf32> {"
          "  %y = stablehlo.negate %x : tensor<9xf32> return %y : tensor<9xf32> }",
          "tenon check", options);
}

[[noreturn]] void work(const Worker &worker, const Options &options) {
  prctl(PR_SET_PDEATHSIG, SIGKILL);
  dup2(worker.messages, STDERR_FILENO);
  for (int number : crashSignals)
    std::signal(number, SIG_DFL);
  alarm(options.timeout);
  try {
    _exit(checkFile(worker.file, options.compile) ? Passed : Skipped);
  } catch (const std::exception &error) {
    std::cerr << error.what();
    _exit(isExpected(error) ? int(Failed) : OwnFault);
  }
}

bool endedWith(Verdict verdict, int status) {
  return WIFEXITED(status) && WEXITSTATUS(status) == verdict;
}

bool timedOut(int status) { return WIFSIGNALED(status) && WTERMSIG(status) == SIGALRM; }

std::string reasonFor(const Worker &worker, int status, unsigned timeout) {
  lseek(worker.messages, 0, SEEK_SET);
  std::string text = worker.messages.readToEnd().substr(0, 2000);
  std::ranges::replace(text, '\n', ' ');
  if (endedWith(Failed, status))
    return text;
  if (timedOut(status))
    return join("timed out after ", timeout, " s");
  return join("crashed (", WIFSIGNALED(status) ? strsignal(WTERMSIG(status)) : "exited", ")",
              text.empty() ? "" : ": ", text);
}

} // namespace

Status checkCommand(const Options &options) {
  std::vector<fs::path> files = findFiles(options.paths);
  size_t jobs = options.threads ? options.threads : threadCount();
  setThreadCount(std::max<size_t>(jobs / files.size(), 1));
  warmUp(options.compile);

  std::map<pid_t, std::unique_ptr<Worker>> workers;
  size_t started = 0, passed = 0, failed = 0, skipped = 0;
  bool hasCrashed = false;
  StatusLine line;
  while (started < files.size() || !workers.empty()) {
    if (started < files.size() && workers.size() < jobs) {
      auto worker = std::make_unique<Worker>();
      worker->file = files[started++];
      pid_t child = fork();
      worker->messages.check(child >= 0);
      if (child == 0)
        work(*worker, options);
      workers[child] = std::move(worker);
      continue;
    }
    int status = 0;
    pid_t child = wait(&status);
    require(child >= 0 || errno == EINTR, "cannot wait for the workers");
    auto finished = workers.extract(child);
    if (!finished)
      continue;
    if (endedWith(Passed, status)) {
      ++passed;
    } else if (endedWith(Skipped, status)) {
      ++skipped;
    } else {
      ++failed;
      hasCrashed |= !endedWith(Failed, status) && !timedOut(status);
      line.clear();
      std::cout << "FAIL " << finished.mapped()->file.string() << ": "
                << reasonFor(*finished.mapped(), status, options.timeout) << '\n'
                << std::flush;
    }
    line.show(join(passed + failed + skipped, " of ", files.size(), " files, ", failed, " failed"));
  }
  line.clear();
  std::cout << passed << " passed, " << failed << " failed"
            << (skipped ? join(", ", skipped, " skipped") : "") << '\n';
  if (hasCrashed)
    return OwnFault;
  return failed == 0 ? Success : BadInput;
}

} // namespace tenon::cli
