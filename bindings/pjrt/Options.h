// What JAX asks of a compile. `message` is XLA's serialized CompileOptionsProto.
#pragma once

#include "compiler/driver/Compile.h"

namespace tenon::pjrt {

/// Those of `jax.jit(compiler_options=...)`. Throws for an option that Tenon lacks.
CompileOptions parseCompileOptions(std::string_view message);

struct DeviceAssignment {
  int replicas = 1, partitions = 1;
  /// The device of each rank, which is `replica * partitions + partition`.
  std::vector<int64_t> ids;
  /// The same as a DeviceAssignmentProto. Empty for a program that may run on any one device.
  std::string message;
};

DeviceAssignment parseDeviceAssignment(std::string_view message);

} // namespace tenon::pjrt
