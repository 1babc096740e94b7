// A client has devices, and each device a memory of each kind. All are the host's cores and memory,
// and all last as long as the process.
#pragma once

#include "base/Fork.h"
#include "bindings/pjrt/Api.h"

#include <map>

namespace tenon::pjrt {

struct Memory : PJRT_Memory {
  PJRT_Device *device = nullptr;
  int kind = 0;
  std::string text;
  /// The host may attach values of its own.
  base::Mutex attaching;
  std::map<const void *, void *> attached;
};

inline Memory &memoryOf(PJRT_Memory *memory) { return *static_cast<Memory *>(memory); }

/// Its place among a device's memories. Throws for a kind that Tenon lacks.
int findMemoryKind(std::string_view name);

} // namespace tenon::pjrt

struct PJRT_DeviceDescription {
  int id = 0;
  std::string shortText, text;
};

struct PJRT_Device {
  explicit PJRT_Device(int id);

  PJRT_DeviceDescription description;
  /// By kind. The first is the default.
  std::vector<PJRT_Memory *> memories;
  /// Of the arrays that are on it.
  std::atomic<int64_t> bytesInUse, peakBytesInUse;
};

struct PJRT_TopologyDescription {
  std::vector<PJRT_DeviceDescription *> descriptions;
};

struct PJRT_Client {
  explicit PJRT_Client(int64_t deviceCount);

  /// Throws if there is none.
  PJRT_Device *device(int64_t id) const;

  std::vector<PJRT_Device *> devices;
  std::vector<PJRT_Memory *> memories;
  PJRT_TopologyDescription topology;
};
