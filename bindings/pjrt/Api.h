// The PJRT plugin, through which JAX sees Tenon as devices. Every call ends its work before it
// returns, so every event is ready.
#pragma once

#include "base/Error.h"
#include "bindings/pjrt/Abi.h"

#include <vector>

namespace tenon::pjrt {

PJRT_Event *readyEvent();
PJRT_Error *makeError(PJRT_Error_Code code, std::string message);

inline void give(std::string_view text, const char *&data, size_t &size) {
  data = text.data();
  size = text.size();
}

template <class Item>
void give(const std::vector<Item> &items, const Item *&data, size_t &size) {
  data = items.data();
  size = items.size();
}

/// Has no value yet.
inline PJRT_NamedValue namedValue(std::string_view name, PJRT_NamedValue_Type type) {
  PJRT_NamedValue value{};
  value.struct_size = sizeof value;
  give(name, value.name, value.name_size);
  value.type = type;
  value.value_size = 1;
  return value;
}

/// Zeroes the members from `first` on, of which the caller's version may have fewer or more.
template <class Arguments, class Member>
void clearFrom(Arguments &arguments, Member &first) {
  std::byte *end = reinterpret_cast<std::byte *>(&arguments) + arguments.struct_size;
  std::fill(reinterpret_cast<std::byte *>(&first), end, std::byte());
}

/// Fills an entry of the API with `body`, a lambda that takes the arguments and may throw.
template <class Arguments, class Body>
void define(PJRT_Error *(*&entry)(Arguments *), Body) {
  entry = [](Arguments *arguments) -> PJRT_Error * {
    try {
      Body()(*arguments);
      return nullptr;
    } catch (const std::exception &error) {
      std::string message = base::messageOf(error);
      return makeError(message.starts_with("out of memory") ? PJRT_Error_Code_RESOURCE_EXHAUSTED
                                                            : PJRT_Error_Code_INVALID_ARGUMENT,
                       message);
    }
  };
}

/// Puts `extension` at the head of the API's list.
template <class Extension>
void addExtension(PJRT_Api &api, Extension &extension, PJRT_Extension_Type type) {
  extension.base = {sizeof extension, type,
                    static_cast<PJRT_Extension_Base *>(api.extension_start)};
  api.extension_start = &extension;
}

// Each is in the file of its name.
void defineBuffers(PJRT_Api &api);
void defineCompile(PJRT_Api &api);
void defineDevices(PJRT_Api &api);
void defineExecutables(PJRT_Api &api);
void defineExecute(PJRT_Api &api);
void defineLayouts(PJRT_Api &api);
void defineProfiler(PJRT_Api &api);

} // namespace tenon::pjrt
