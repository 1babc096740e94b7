// How a program calls a function of the process that runs it.
#pragma once

#include "runtime/Base.h"

namespace tenon::runtime {

/// Calls the function that has this number, and fills `results`. The tensors' memory is only lent.
/// Whatever it throws ends the run, and reaches the run's caller.
using CallbackHandler = void (*)(uint64_t number, std::span<const Tensor> inputs,
                                 std::span<const Tensor> results);

/// For all programs of the process.
void setCallbackHandler(CallbackHandler handler);

} // namespace tenon::runtime
