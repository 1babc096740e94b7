// The Python process that holds the device. TT-NN has no C++ SDK, and needs a Python of its own.
#pragma once

#include "base/Descriptor.h"
#include "base/Fork.h"
#include "devices/tenstorrent/Release.h"

#include <atomic>
#include <chrono>
#include <memory>
#include <mutex>
#include <nlohmann/json.hpp>
#include <optional>

namespace tenon::device {

class Worker {
public:
  /// A device opens once, so all programs share the worker until it fails or none is left.
  static std::shared_ptr<Worker> get();
  /// The release that a worker would use, if its Python has TT-NN. No device is opened.
  static std::optional<Release> installedRelease();
  /// The process begins by saying its release.
  Worker();
  ~Worker();

  /// Sends a request of tt_worker.py and its bytes, and waits for the reply and its bytes. Throws
  /// what went wrong. A worker that hangs or dies is ended.
  void ask(const nlohmann::json &request, std::span<const std::byte> sent = {},
           std::span<std::byte> received = {});
  /// A child of `fork` must leave its parent's worker alone, and so finds it dead.
  bool isAlive() const { return process > 0 && owner == getpid(); }
  Release release() const { return found.value_or(Release{}); }
  /// For a tensor.
  int64_t newId() { return ++lastId; }

private:
  void start(int theirSocket);
  void open();
  void await(short event);
  void send(std::span<const std::byte> bytes);
  void receive(std::span<std::byte> bytes);
  std::string receiveLine();
  void end();
  std::string lastWords() const;

  base::Mutex mutex;
  pid_t owner = getpid();
  base::Descriptor log;
  std::optional<base::Descriptor> socket;
  std::atomic<pid_t> process = 0;
  std::atomic<int64_t> lastId = 0;
  std::optional<Release> found;
  bool isOpen = false;
  std::chrono::duration<double> timeout;
  std::chrono::steady_clock::time_point asked;
};

} // namespace tenon::device
