// A program's commands, checked once and made ready to run.
#pragma once

#include "runtime/Sizes.h"
#include "runtime/host/ThreadPool.h"
#include "runtime/ops/Ops.h"

namespace tenon::runtime {

/// Where a command's input or output lies.
struct Operand {
  /// Whether it is the caller's, and so has another address in each run.
  bool isExternal() const { return space == fb::Space::Input || space == fb::Space::Result; }

  fb::Space space;
  /// Which input or result.
  uint32_t index;
  uint64_t offset, bytes;
};

struct Step;
using Steps = std::vector<Step>;

/// One command. `op` says which of the groups of fields it has.
struct Step {
  const fb::Command *command = nullptr;
  fb::Op op = fb::Op::NONE;
  /// Where its inputs, and then its outputs, begin in `Schedule::operands`.
  size_t firstOperand = 0;

  // A kernel. The function is null until the program is linked.
  const char *symbol = nullptr;
  Kernel kernel = nullptr;
  int64_t tasks = 0;

  // A library op.
  Routine routine;

  // A loop's condition and body, or a case's branches. Its one input, the selector, says whether to
  // go on or which branch to take.
  std::vector<Steps> blocks;
  ElementType selectorType = ElementType::Bool;
};

struct Schedule {
  Steps body;
  /// Of all commands, end to end.
  std::vector<Operand> operands;
  /// The numbers of the operands that are the caller's, and of those that are a kernel's symbols.
  std::vector<uint32_t> external, symbols;
  size_t arenaBytes = 0;
  /// The most that any kernel needs for each thread.
  size_t scratchBytes = 0;
  /// About the most that any library op allocates.
  double workspaceBytes = 0;
};

/// Throws if a tensor or a command is malformed.
Schedule makeSchedule(const fb::Program &program, const Sizes &sizes, std::span<const Input> inputs,
                      std::span<const Result> results);

/// What can be checked before a call gives the sizes: that all which a command names exists.
void verifyReferences(const fb::Program &program);

/// The tensors that lie in the weights, which are the same in every call. Throws likewise.
std::vector<Operand> weightsOf(const fb::Program &program);

} // namespace tenon::runtime
