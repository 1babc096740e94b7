// Walks a plan's schedule for each run. Any number of threads may run it at once.
#pragma once

#include "runtime/Pieces.h"
#include "runtime/Plan.h"
#include "runtime/host/NativeLibrary.h"

#include <atomic>
#include <mutex>
#include <optional>

namespace tenon::runtime {

class Executor {
public:
  /// All that it refers to must outlive the executor. A program that is not trusted may read what
  /// it has not written, and is given zeros there.
  Executor(const fb::Program &program, const Pieces &pieces, bool isTrusted);
  ~Executor();

  /// Loads the kernels and gives them to `plan`, which may be null, if that has not been done.
  void link(Plan *plan);
  void run(const Plan &plan, void *const *inputs, void *const *results, const Observer &observer,
           Device *device);

private:
  struct Frame;
  class Run;

  void link(Steps &steps);
  void fit(Frame &frame, const Plan &plan) const;
  std::unique_ptr<Frame> takeFrame();
  void keepFrame(std::unique_ptr<Frame> frame);

  const fb::Program &program;
  const Pieces &pieces;
  bool isTrusted;

  std::mutex linking;

  std::optional<NativeLibrary> native;
  /// The frames of earlier runs, for later ones of any plan. These are slots rather than a locked
  /// list, so there is nothing to wait for, and nothing for a fork to leave held.
  std::array<std::atomic<Frame *>, 64> idleFrames{};
};

} // namespace tenon::runtime
