#include "bindings/pjrt/Devices.h"

#include "base/Machine.h"
#include "compiler/support/Options.h"

#include <mutex>
#include <numeric>
#include <span>

using namespace tenon::base;

namespace tenon::pjrt {
namespace {

constexpr std::string_view platform = "tenon";
constexpr std::string_view memoryKinds[] = {"device", "pinned_host", "unpinned_host"};

const PJRT_Memory_FunctionTable memoryFunctions{
    .struct_size = sizeof(PJRT_Memory_FunctionTable),
    .extension_start = nullptr,
    .instance_struct_size = sizeof(PJRT_Memory),
    .get_user_data =
        [](PJRT_Memory *memory, const void *key) {
          std::lock_guard lock(memoryOf(memory).attaching);
          return memoryOf(memory).attached[key];
        },
    .set_user_data =
        [](PJRT_Memory *memory, const void *key, void *data, void (*)(void *)) {
          std::lock_guard lock(memoryOf(memory).attaching);
          memoryOf(memory).attached[key] = data;
        }};

int idOf(const Memory &memory) {
  return memory.device->description.id * int(std::size(memoryKinds)) + memory.kind;
}

void createClient(PJRT_Client_Create_Args &a) {
  int64_t deviceCount = 1;
  for (const PJRT_NamedValue &option : std::span(a.create_options, a.num_options))
    if (std::string_view(option.name, option.name_size) == "device_count" &&
        option.type == PJRT_NamedValue_kInt64)
      deviceCount = option.int64_value;
  a.client = new PJRT_Client(deviceCount);
}

void defineClient(PJRT_Api &api) {
  auto name = [](auto &a) { give(platform, a.platform_name, a.platform_name_size); };
  auto version = [](auto &a) { give(TENON_VERSION, a.platform_version, a.platform_version_size); };
  define(api.PJRT_Client_Create, [](auto &a) { createClient(a); });
  define(api.PJRT_Client_Destroy, [](auto &) {});
  define(api.PJRT_Client_PlatformName, name);
  define(api.PJRT_Client_PlatformVersion, version);
  define(api.PJRT_Client_ProcessIndex, [](auto &a) { a.process_index = 0; });
  define(api.PJRT_Client_Devices,
         [](auto &a) { give(a.client->devices, a.devices, a.num_devices); });
  define(api.PJRT_Client_AddressableDevices, [](auto &a) {
    give(a.client->devices, a.addressable_devices, a.num_addressable_devices);
  });
  define(api.PJRT_Client_AddressableMemories, [](auto &a) {
    give(a.client->memories, a.addressable_memories, a.num_addressable_memories);
  });
  define(api.PJRT_Client_LookupDevice, [](auto &a) { a.device = a.client->device(a.id); });
  define(api.PJRT_Client_LookupAddressableDevice,
         [](auto &a) { a.addressable_device = a.client->device(a.local_hardware_id); });
  define(api.PJRT_Client_DefaultDeviceAssignment, [](auto &a) {
    int count = a.num_replicas * a.num_partitions;
    a.client->device(count - 1);
    std::iota(a.default_assignment, a.default_assignment + count, 0);
  });

  define(api.PJRT_Client_TopologyDescription, [](auto &a) { a.topology = &a.client->topology; });
  define(api.PJRT_TopologyDescription_PlatformName, name);
  define(api.PJRT_TopologyDescription_PlatformVersion, version);
  define(api.PJRT_TopologyDescription_Attributes, [](auto &a) { a.num_attributes = 0; });
  define(api.PJRT_TopologyDescription_Fingerprint,
         [](auto &a) { a.fingerprint = a.topology->descriptions.size(); });
  define(api.PJRT_TopologyDescription_GetDeviceDescriptions,
         [](auto &a) { give(a.topology->descriptions, a.descriptions, a.num_descriptions); });
}

void describeUse(PJRT_Device_MemoryStats_Args &a) {
  clearFrom(a, a.bytes_in_use);
  a.bytes_in_use = a.device->bytesInUse;
  a.peak_bytes_in_use = a.device->peakBytesInUse;
  a.bytes_limit = int64_t(usableMemory());
  a.peak_bytes_in_use_is_set = a.bytes_limit_is_set = true;
}

void defineDevice(PJRT_Api &api) {
  define(api.PJRT_DeviceDescription_Id, [](auto &a) { a.id = a.device_description->id; });
  define(api.PJRT_DeviceDescription_ProcessIndex, [](auto &a) { a.process_index = 0; });
  define(api.PJRT_DeviceDescription_Attributes, [](auto &a) { a.num_attributes = 0; });
  define(api.PJRT_DeviceDescription_Kind,
         [](auto &a) { give(platform, a.device_kind, a.device_kind_size); });
  define(api.PJRT_DeviceDescription_DebugString, [](auto &a) {
    give(a.device_description->shortText, a.debug_string, a.debug_string_size);
  });
  define(api.PJRT_DeviceDescription_ToString,
         [](auto &a) { give(a.device_description->text, a.to_string, a.to_string_size); });
  define(api.PJRT_Device_GetDescription,
         [](auto &a) { a.device_description = &a.device->description; });
  define(api.PJRT_Device_GetAttributes, [](auto &a) {
    a.num_attributes = 0;
    a.device_attributes = nullptr;
    a.attributes_deleter = [](PJRT_Device_Attributes *) {};
  });
  define(api.PJRT_Device_IsAddressable, [](auto &a) { a.is_addressable = true; });
  define(api.PJRT_Device_LocalHardwareId,
         [](auto &a) { a.local_hardware_id = a.device->description.id; });
  define(api.PJRT_Device_DefaultMemory, [](auto &a) { a.memory = a.device->memories.front(); });
  define(api.PJRT_Device_AddressableMemories,
         [](auto &a) { give(a.device->memories, a.memories, a.num_memories); });
  define(api.PJRT_Device_MemoryStats, [](auto &a) { describeUse(a); });
}

void defineMemory(PJRT_Api &api) {
  define(api.PJRT_Memory_Id, [](auto &a) { a.id = idOf(memoryOf(a.memory)); });
  define(api.PJRT_Memory_Kind,
         [](auto &a) { give(memoryKinds[memoryOf(a.memory).kind], a.kind, a.kind_size); });
  define(api.PJRT_Memory_Kind_Id, [](auto &a) { a.kind_id = memoryOf(a.memory).kind; });
  define(api.PJRT_Memory_DebugString,
         [](auto &a) { give(memoryOf(a.memory).text, a.debug_string, a.debug_string_size); });
  define(api.PJRT_Memory_ToString,
         [](auto &a) { give(memoryOf(a.memory).text, a.to_string, a.to_string_size); });
  define(api.PJRT_Memory_AddressableByDevices, [](auto &a) {
    a.devices = &memoryOf(a.memory).device;
    a.num_devices = 1;
  });
}

} // namespace

int findMemoryKind(std::string_view name) {
  const auto *found = std::ranges::find(memoryKinds, name);
  if (found == std::end(memoryKinds))
    fail("Tenon has no memory of the kind ", name, ", only ", listOf(memoryKinds));
  return int(found - memoryKinds);
}

void defineDevices(PJRT_Api &api) {
  defineClient(api);
  defineDevice(api);
  defineMemory(api);
}

} // namespace tenon::pjrt

using namespace tenon::pjrt;

PJRT_Device::PJRT_Device(int id)
    : description{id, join("tenon:", id), join("TenonDevice(id=", id, ")")} {
  for (std::string_view kind : memoryKinds) {
    auto *memory = new Memory;
    memory->vtable = &memoryFunctions;
    memory->device = this;
    memory->kind = int(memories.size());
    memory->text = join("TenonMemory(id=", idOf(*memory), ", kind=", kind, ")");
    memories.push_back(memory);
  }
}

PJRT_Client::PJRT_Client(int64_t deviceCount) {
  for (int id = 0; id < deviceCount; ++id) {
    PJRT_Device *added = devices.emplace_back(new PJRT_Device(id));
    memories.insert(memories.end(), added->memories.begin(), added->memories.end());
    topology.descriptions.push_back(&added->description);
  }
}

PJRT_Device *PJRT_Client::device(int64_t id) const {
  if (id < 0 || id >= std::ssize(devices))
    fail("Tenon has no device ", id, "; set JAX_NUM_CPU_DEVICES for more than ", devices.size());
  return devices[id];
}
