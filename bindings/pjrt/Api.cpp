// The table of entry points, with errors, events, and the one client, device and memory.
#include "bindings/pjrt/Api.h"

#include <map>

struct PJRT_Client {};
struct PJRT_Device {};
struct PJRT_DeviceDescription {};
struct PJRT_Event {};
struct PJRT_TopologyDescription {};

namespace tenon::pjrt {
namespace {

constexpr std::string_view platform = "tenon";

PJRT_Client client;
PJRT_Device device;
PJRT_DeviceDescription description;
PJRT_DeviceDescription *const descriptions[] = {&description};
PJRT_TopologyDescription topology;
PJRT_Event ready;

struct Failure : PJRT_Error {
  PJRT_Error_Code code;
  std::string message;
};

const Failure &failureOf(const PJRT_Error *error) { return *static_cast<const Failure *>(error); }

const PJRT_Error_FunctionTable errorFunctions{
    .struct_size = sizeof(PJRT_Error_FunctionTable),
    .instance_size = sizeof(PJRT_Error),
    .extension_start = nullptr,
    .destroy = [](PJRT_Error *error) { delete static_cast<Failure *>(error); },
    .message = [](const PJRT_Error *error, const char **text,
                  size_t *size) { give(failureOf(error).message, *text, *size); },
    .get_code = [](const PJRT_Error *error) { return failureOf(error).code; },
    .for_each_payload = [](const PJRT_Error *, void (*)(), void *) {}};

/// The host may attach values of its own to the memory. They last as long as the process.
base::Mutex attaching;
std::map<const void *, void *> attached;

const PJRT_Memory_FunctionTable memoryFunctions{
    .struct_size = sizeof(PJRT_Memory_FunctionTable),
    .extension_start = nullptr,
    .instance_struct_size = sizeof(PJRT_Memory),
    .get_user_data =
        [](PJRT_Memory *, const void *key) {
          std::lock_guard lock(attaching);
          return attached[key];
        },
    .set_user_data =
        [](PJRT_Memory *, const void *key, void *data, void (*)(void *)) {
          std::lock_guard lock(attaching);
          attached[key] = data;
        }};
PJRT_Memory memory{&memoryFunctions};

/// JAX writes its programs in this version of VHLO, or in its own if that is older.
constexpr int64_t vhloVersion[] = {1, 20, 0};
constexpr std::string_view vhloKey = "stablehlo_current_version";
const PJRT_NamedValue pluginAttribute{.struct_size = sizeof(PJRT_NamedValue),
                                      .extension_start = nullptr,
                                      .name = vhloKey.data(),
                                      .name_size = vhloKey.size(),
                                      .type = PJRT_NamedValue_kInt64List,
                                      .int64_array_value = vhloVersion,
                                      .value_size = std::size(vhloVersion)};

template <class Item>
void giveOne(Item *const &item, Item *const *&list, size_t &count) {
  list = &item;
  count = 1;
}

void defineErrorsAndEvents(PJRT_Api &api) {
  api.PJRT_Error_Destroy = [](auto *a) { errorFunctions.destroy(a->error); };
  api.PJRT_Error_Message = [](auto *a) {
    errorFunctions.message(a->error, &a->message, &a->message_size);
  };
  define(api.PJRT_Error_GetCode, [](auto &a) { a.code = failureOf(a.error).code; });
  define(api.PJRT_Error_ForEachPayload, [](auto &) {});
  define(api.PJRT_Event_Destroy, [](auto &) {});
  define(api.PJRT_Event_IsReady, [](auto &a) { a.is_ready = true; });
  define(api.PJRT_Event_Error, [](auto &) {});
  define(api.PJRT_Event_Await, [](auto &) {});
  define(api.PJRT_Event_OnReady, [](auto &a) { a.callback(nullptr, a.user_arg); });
}

void defineClient(PJRT_Api &api) {
  auto name = [](auto &a) { give(platform, a.platform_name, a.platform_name_size); };
  auto version = [](auto &a) { give(TENON_VERSION, a.platform_version, a.platform_version_size); };
  define(api.PJRT_Plugin_Initialize, [](auto &) {});
  define(api.PJRT_Plugin_Attributes, [](auto &a) {
    a.attributes = &pluginAttribute;
    a.num_attributes = 1;
  });
  define(api.PJRT_Client_Create, [](auto &a) { a.client = &client; });
  define(api.PJRT_Client_Destroy, [](auto &) {});
  define(api.PJRT_Client_PlatformName, name);
  define(api.PJRT_Client_PlatformVersion, version);
  define(api.PJRT_Client_ProcessIndex, [](auto &a) { a.process_index = 0; });
  define(api.PJRT_Client_Devices, [](auto &a) { giveOne(theDevice(), a.devices, a.num_devices); });
  define(api.PJRT_Client_AddressableDevices,
         [](auto &a) { giveOne(theDevice(), a.addressable_devices, a.num_addressable_devices); });
  define(api.PJRT_Client_AddressableMemories,
         [](auto &a) { giveOne(theMemory(), a.addressable_memories, a.num_addressable_memories); });
  define(api.PJRT_Client_LookupDevice, [](auto &a) {
    base::require(a.id == 0, "Tenon has one device, whose id is 0");
    a.device = &device;
  });
  define(api.PJRT_Client_LookupAddressableDevice, [](auto &a) { a.addressable_device = &device; });
  define(api.PJRT_Client_DefaultDeviceAssignment, [](auto &a) {
    base::require(a.num_replicas * a.num_partitions == 1, "Tenon has one device");
    a.default_assignment[0] = 0;
  });

  define(api.PJRT_Client_TopologyDescription, [](auto &a) { a.topology = &topology; });
  define(api.PJRT_TopologyDescription_PlatformName, name);
  define(api.PJRT_TopologyDescription_PlatformVersion, version);
  define(api.PJRT_TopologyDescription_Attributes, [](auto &a) { a.num_attributes = 0; });
  define(api.PJRT_TopologyDescription_GetDeviceDescriptions,
         [](auto &a) { giveOne(descriptions[0], a.descriptions, a.num_descriptions); });
}

void defineDevice(PJRT_Api &api) {
  auto idZero = [](auto &a) { a.id = 0; };
  define(api.PJRT_DeviceDescription_Id, idZero);
  define(api.PJRT_DeviceDescription_ProcessIndex, [](auto &a) { a.process_index = 0; });
  define(api.PJRT_DeviceDescription_Attributes, [](auto &a) { a.num_attributes = 0; });
  define(api.PJRT_DeviceDescription_Kind,
         [](auto &a) { give(platform, a.device_kind, a.device_kind_size); });
  define(api.PJRT_DeviceDescription_DebugString,
         [](auto &a) { give("tenon:0", a.debug_string, a.debug_string_size); });
  define(api.PJRT_DeviceDescription_ToString,
         [](auto &a) { give("TenonDevice(id=0)", a.to_string, a.to_string_size); });
  define(api.PJRT_Device_GetDescription, [](auto &a) { a.device_description = &description; });
  define(api.PJRT_Device_GetAttributes, [](auto &a) {
    a.num_attributes = 0;
    a.device_attributes = nullptr;
    a.attributes_deleter = [](PJRT_Device_Attributes *) {};
  });
  define(api.PJRT_Device_IsAddressable, [](auto &a) { a.is_addressable = true; });
  define(api.PJRT_Device_LocalHardwareId, [](auto &a) { a.local_hardware_id = 0; });
  define(api.PJRT_Device_DefaultMemory, [](auto &a) { a.memory = &memory; });
  define(api.PJRT_Device_AddressableMemories,
         [](auto &a) { giveOne(theMemory(), a.memories, a.num_memories); });

  define(api.PJRT_Memory_Id, idZero);
  define(api.PJRT_Memory_Kind, [](auto &a) { give(memoryKind, a.kind, a.kind_size); });
  define(api.PJRT_Memory_Kind_Id, [](auto &a) { a.kind_id = 0; });
  define(api.PJRT_Memory_DebugString,
         [](auto &a) { give("tenon:0", a.debug_string, a.debug_string_size); });
  define(api.PJRT_Memory_ToString,
         [](auto &a) { give("TenonMemory(id=0)", a.to_string, a.to_string_size); });
  define(api.PJRT_Memory_AddressableByDevices,
         [](auto &a) { giveOne(theDevice(), a.devices, a.num_devices); });
}

template <class Arguments, class Name>
void refuse(PJRT_Error *(*&entry)(Arguments *), Name) {
  entry = [](Arguments *) {
    return makeError(PJRT_Error_Code_UNIMPLEMENTED, base::join("Tenon has no ", Name()()));
  };
}

PJRT_Api makeApi() {
  PJRT_Api api{};
  api.struct_size = sizeof(PJRT_Api);
  api.pjrt_api_version = {sizeof(PJRT_Api_Version), nullptr, PJRT_API_MAJOR, PJRT_API_MINOR};
#define ENTRY(name, ...) refuse(api.PJRT_##name, [] { return "PJRT_" #name; });
#include "bindings/pjrt/Entries.inc"
  defineErrorsAndEvents(api);
  defineClient(api);
  defineDevice(api);
  defineBuffers(api);
  defineExecutables(api);
  return api;
}

} // namespace

PJRT_Event *readyEvent() { return &ready; }

PJRT_Device *const &theDevice() {
  static PJRT_Device *const pointer = &device;
  return pointer;
}

PJRT_Memory *const &theMemory() {
  static PJRT_Memory *const pointer = &memory;
  return pointer;
}

PJRT_Error *makeError(PJRT_Error_Code code, std::string message) {
  return new Failure{{&errorFunctions}, code, std::move(message)};
}

} // namespace tenon::pjrt

extern "C" [[gnu::visibility("default")]] const PJRT_Api *GetPjrtApi() {
  static const PJRT_Api api = tenon::pjrt::makeApi();
  return &api;
}
