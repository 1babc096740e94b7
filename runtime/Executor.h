// Checks a program's commands once, and then walks them for each run.
#pragma once

#include "runtime/Program.h"
#include "runtime/host/NativeLibrary.h"
#include "runtime/ops/Ops.h"

#include <atomic>
#include <mutex>
#include <optional>

namespace tenon::runtime {

class Executor {
public:
  /// All arguments must outlive the executor. Throws if a tensor or a command is malformed.
  /// A program that is not trusted may read what it has not written, and is given zeros there.
  Executor(const fb::Program &program, std::byte *weights, std::span<const Input> inputs,
           std::span<const Result> results, bool isTrusted);
  ~Executor();

  /// What a run needs beside the arena.
  double workspaceBytes() const;
  /// Loads the kernels, if that has not been done.
  void link();
  void run(void *const *inputs, void *const *results, const Observer &observer, Device *device);

private:
  struct Step;
  struct Frame;
  using Block = std::vector<Step>;

  /// Where a command's input or output lies.
  struct Operand {
    fb::Space space;
    uint32_t index;
    uint64_t offset, bytes;
    bool writable;
  };

  Operand place(const fb::Tensor &tensor, const TensorType &type) const;
  void requireApart(const Step &step, const Signature &signature) const;
  Block plan(const fb::Block &block);
  Step plan(const fb::Command &command);
  void link(Block &block);
  std::unique_ptr<Frame> makeFrame() const;
  void clear(Frame &frame, void *const *resultData) const;
  void run(const Block &block, Frame &frame, const Observer &observer) const;

  const fb::Program &program;
  std::byte *weights;
  std::span<const Input> inputs;
  std::span<const Result> results;
  bool isTrusted;

  std::vector<Operand> operands;  // Of all commands, end to end.
  std::vector<uint32_t> external; // Those that are the caller's, and so change with each run.
  Block body;
  size_t mostScratch = 0;
  double mostWorkspace = 0;

  std::mutex linking;
  std::atomic<bool> linked;
  std::optional<NativeLibrary> native;
  std::array<std::atomic<Frame *>, 64> idleFrames{};
};

} // namespace tenon::runtime
