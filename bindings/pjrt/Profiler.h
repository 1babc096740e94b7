// Shows each kernel and library op in the traces of `jax.profiler`.
#pragma once

#include "runtime/Program.h"

namespace tenon::pjrt {

/// For a run that begins now on the device with this id. Null unless a trace is being taken.
runtime::Observer profilingObserver(int device);

} // namespace tenon::pjrt
