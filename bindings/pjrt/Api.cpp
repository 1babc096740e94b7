// The table of entry points, with errors and events.
#include "bindings/pjrt/Api.h"

struct PJRT_Event {};

namespace tenon::pjrt {
namespace {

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

void definePlugin(PJRT_Api &api) {
  define(api.PJRT_Plugin_Initialize, [](auto &) {});
  define(api.PJRT_Plugin_Attributes, [](auto &a) {
    // JAX writes its programs in this version of VHLO, or in its own if that is older.
    static constexpr int64_t vhloVersion[] = {1, 27, 0};
    static PJRT_NamedValue version =
        namedValue("stablehlo_current_version", PJRT_NamedValue_kInt64List);
    version.int64_array_value = vhloVersion;
    version.value_size = std::size(vhloVersion);
    a.attributes = &version;
    a.num_attributes = 1;
  });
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
  definePlugin(api);
  defineDevices(api);
  defineBuffers(api);
  defineCompile(api);
  defineExecutables(api);
  defineExecute(api);
  defineLayouts(api);
  defineProfiler(api);
  return api;
}

} // namespace

PJRT_Event *readyEvent() { return &ready; }

PJRT_Error *makeError(PJRT_Error_Code code, std::string message) {
  return new Failure{{&errorFunctions}, code, std::move(message)};
}

} // namespace tenon::pjrt

extern "C" [[gnu::visibility("default")]] const PJRT_Api *GetPjrtApi() {
  static const PJRT_Api api = tenon::pjrt::makeApi();
  return &api;
}
