// A program whose sizes depend on values is several, its stages. Each is an ordinary program, which
// learns a size that an earlier one has computed from the shape of an input. format/program.fbs
// says how they are stored.
#pragma once

#include "runtime/Program.h"

namespace tenon::runtime {

/// Those in the file of `whole`, whose memory they share.
std::vector<Program> loadStages(const Program &whole, LoadOptions options);

/// Runs a program that is not open, and gives its results.
using RunStage = std::function<std::vector<Tensor>(const Program &, std::span<const Tensor>)>;

/// Gives the results of `whole`. A program without stages counts as one.
std::vector<Tensor> runStages(const Program &whole, std::span<const Tensor> inputs,
                              const RunStage &run);

std::vector<TensorType> typesOf(std::span<const Tensor> tensors);

} // namespace tenon::runtime
