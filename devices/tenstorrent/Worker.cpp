#include "devices/tenstorrent/Worker.h"

#include "base/Interrupt.h"

#include <csignal>
#include <fcntl.h>
#include <fstream>
#include <poll.h>
#include <spawn.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/wait.h>

namespace tenon::device {

using namespace base;
using nlohmann::json;

namespace {

constexpr char source[] =
#include "devices/tenstorrent/release.inc"
    "import os\nos.write(0, installed_release().encode() + b'\\n')\n"
#include "devices/tenstorrent/helpers.inc"
#include "devices/tenstorrent/worker.inc"
    ;

std::string setting(const char *name, const char *otherwise) {
  const char *value = std::getenv(name);
  return value && *value ? value : otherwise;
}

} // namespace

std::shared_ptr<Worker> Worker::get() {
  DelayFork delay;
  static Mutex starting;
  static std::weak_ptr<Worker> shared;
  std::lock_guard lock(starting);
  std::shared_ptr<Worker> worker = shared.lock();
  if (!worker || !worker->isAlive()) {
    worker = std::make_shared<Worker>();
    worker->open();
    shared = worker;
  }
  return worker;
}

std::optional<Release> Worker::installedRelease() {
  DelayFork delay;
  return Worker().found;
}

Worker::Worker() : log(memfd_create("ttnn-log", MFD_CLOEXEC), "start TT-NN") {
  std::string seconds = setting("TENON_DEVICE_TIMEOUT", "120");
  char *rest = nullptr;
  timeout = decltype(timeout)(std::strtod(seconds.c_str(), &rest));
  if (*rest || !(timeout.count() > 0))
    fail("TENON_DEVICE_TIMEOUT must be a number of seconds, but is `", seconds, "`");
  int ends[2];
  log.check(socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) == 0);
  socket.emplace(ends[0], "talk to TT-NN");
  start(Descriptor(ends[1], "talk to TT-NN"));
  try {
    asked = std::chrono::steady_clock::now();
    if (std::string text = receiveLine(); !text.empty())
      found = Release::parse(text);
  } catch (const Error &) {
    end();
    throw;
  }
}

void Worker::open() {
  try {
    ask({{"do", "open"}});
    isOpen = true;
  } catch (const Error &error) {
    end();
    fail("no Tenstorrent device: ", error.what());
  }
}

void Worker::start(int theirSocket) {
  std::string python = setting("TENON_TTNN_PYTHON", "python3");
  posix_spawn_file_actions_t files;
  posix_spawn_file_actions_init(&files);
  posix_spawn_file_actions_adddup2(&files, theirSocket, STDIN_FILENO);
  posix_spawn_file_actions_adddup2(&files, log, STDOUT_FILENO);
  posix_spawn_file_actions_adddup2(&files, log, STDERR_FILENO);
  // In a group of its own, it does not get the terminal's Ctrl-C, and ends with all its children.
  posix_spawnattr_t attributes;
  posix_spawnattr_init(&attributes);
  posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETPGROUP);
  // This Python's settings and folder are not for that one.
  const char *arguments[] = {python.c_str(), "-I", "-c", source, nullptr};
  pid_t child = 0;
  int error = posix_spawnp(&child, python.c_str(), &files, &attributes,
                           const_cast<char **>(arguments), environ);
  posix_spawn_file_actions_destroy(&files);
  posix_spawnattr_destroy(&attributes);
  if (error)
    fail("cannot start ", python, ": ", std::strerror(error),
         "; set TENON_TTNN_PYTHON to a Python that has Tenstorrent's ttnn package");
  process = child;
}

Worker::~Worker() {
  try {
    if (isAlive() && isOpen)
      ask({{"do", "close"}});
  } catch (const Error &) { // NOLINT(bugprone-empty-catch): it is ended either way.
  }
  end();
}

void Worker::end() {
  if (pid_t child = process.exchange(0); child && owner == getpid()) {
    kill(-child, SIGKILL);
    waitpid(child, nullptr, 0);
  }
}

std::string Worker::lastWords() const {
  std::ifstream lines(log.path());
  std::string last;
  for (std::string line; std::getline(lines, line);)
    if (!line.empty())
      last = line;
  return last.empty() ? "" : "; its last words were: " + last.substr(0, 300);
}

void Worker::await(short event) {
  pollfd watched{*socket, event, 0};
  while (poll(&watched, 1, /*ms=*/100) <= 0) {
    require(!isInterrupted(), interruptedMessage);
    if (std::chrono::steady_clock::now() - asked > timeout)
      fail("TT-NN did not answer in ", timeout.count(), " s (TENON_DEVICE_TIMEOUT)", lastWords());
  }
}

void Worker::send(std::span<const std::byte> bytes) {
  while (!bytes.empty()) {
    await(POLLOUT);
    ssize_t count = ::send(*socket, bytes.data(), bytes.size(), MSG_NOSIGNAL | MSG_DONTWAIT);
    if (count < 0 && errno != EAGAIN)
      fail("TT-NN's process ended", lastWords());
    bytes = bytes.subspan(std::max<ssize_t>(count, 0));
  }
}

void Worker::receive(std::span<std::byte> bytes) {
  while (!bytes.empty()) {
    await(POLLIN);
    ssize_t count = read(*socket, bytes.data(), bytes.size());
    if (count <= 0)
      fail("TT-NN's process ended", lastWords());
    bytes = bytes.subspan(count);
  }
}

std::string Worker::receiveLine() {
  std::string line;
  while (true) {
    char next = 0;
    receive(std::as_writable_bytes(std::span(&next, 1)));
    if (next == '\n')
      return line;
    line += next;
  }
}

void Worker::ask(const json &request, std::span<const std::byte> sent,
                 std::span<std::byte> received) {
  std::lock_guard lock(mutex);
  require(isAlive(), "TT-NN's process has ended");
  asked = std::chrono::steady_clock::now();
  std::string line = request.dump() + '\n', problem;
  try {
    send(std::as_bytes(std::span(line)));
    send(sent);
    // The reply is a line, which is empty unless it is an error, and then the bytes.
    problem = receiveLine();
    if (problem.empty())
      return receive(received);
  } catch (const Error &) {
    end();
    throw;
  }
  fail(problem);
}

} // namespace tenon::device
