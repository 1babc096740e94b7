// What the JAX device calls. It loads the compiler only when it first needs it.
#pragma once

#include "compiler/driver/Cache.h"
#include "compiler/frontends/Boundary.h"

namespace tenon {

struct DeviceEntry {
  decltype(&compileCached) compile;
  /// Reads a model of StableHLO, and compiles nothing.
  Boundary (*readBoundary)(std::string_view model, const std::string &fileName);
};

extern "C" const DeviceEntry tenonDeviceEntry;

} // namespace tenon
