// What a program's commands are called, and how much work each is.
#pragma once

#include "format/program_generated.h"
#include "runtime/Program.h"

namespace tenon::runtime {

/// A kernel's symbol, or a library op's family.
std::string nameOf(const fb::Command &command);
/// What was fused into a kernel, or which of its family a library op is.
std::string opsOf(const fb::Command &command);

struct Work {
  /// A multiply-add counts as two. Sorts, FFTs and factorisations count as none.
  double operations = 0;
  /// Of the inputs and the outputs.
  double bytes = 0;
};

/// Of one run of a command of `program`, which must not be open.
Work workOf(const Program &program, const fb::Command &command);

/// Visits each kernel and library op once, also those in loops and branches.
void forEachComputation(const fb::Block &block,
                        const std::function<void(const fb::Command &)> &visit);

/// A loop's condition and body, a case's branches, or a composite's body.
std::vector<const fb::Block *> blocksOf(const fb::Command &command);

/// Throws if the program has a callback, which would mean nothing to another process.
void requireSavable(const Program &program);

} // namespace tenon::runtime
