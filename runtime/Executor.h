// Walks a program's schedule for each run. Any number of threads may run it at once.
#pragma once

#include "runtime/Pieces.h"
#include "runtime/Schedule.h"
#include "runtime/host/NativeLibrary.h"

#include <atomic>
#include <mutex>
#include <optional>

namespace tenon::runtime {

class Executor {
public:
  /// All that it refers to must outlive the executor. A program that is not trusted may read what
  /// it has not written, and is given zeros there.
  Executor(const fb::Program &program, Schedule steps, const Pieces &pieces,
           std::span<const Result> results, bool isTrusted);
  ~Executor();

  /// What a run needs beside the arena.
  double workspaceBytes() const;
  /// Loads the kernels, if that has not been done.
  void link();
  void run(void *const *inputs, void *const *results, const Observer &observer, Device *device);

private:
  struct Frame;
  class Run;

  void link(Steps &steps);
  std::unique_ptr<Frame> makeFrame() const;
  std::unique_ptr<Frame> takeFrame();
  void keepFrame(std::unique_ptr<Frame> frame);
  void clear(Frame &frame, void *const *resultData) const;
  void bindExternal(Frame &frame, void *const *inputData, void *const *resultData) const;

  const fb::Program &program;
  const Pieces &pieces;
  std::span<const Result> results;
  bool isTrusted;
  Schedule schedule;
  /// The numbers of the operands that are the caller's.
  std::vector<uint32_t> external;

  std::mutex linking;
  std::atomic<bool> linked;
  std::optional<NativeLibrary> native;
  /// The frames of earlier runs, for later ones. These are slots rather than a locked list, so
  /// there is nothing to wait for, and nothing for a fork to leave held.
  std::array<std::atomic<Frame *>, 64> idleFrames{};
};

} // namespace tenon::runtime
