// The PJRT plugin, through which JAX sees Tenon as one device. Every call ends its work before it
// returns, so every event is ready.
#pragma once

#include "base/Error.h"
#include "base/Fork.h"
#include "base/Tensor.h"
#include "bindings/pjrt/Abi.h"

#include <mutex>

/// An array on the device. Copies share its memory, which is written only once none is left.
struct PJRT_Buffer {
  explicit PJRT_Buffer(const tenon::base::Tensor &tensor)
      : type(tensor.type), memory(tensor.buffer) {}

  /// Throws if the array has lost its memory.
  tenon::base::Buffer share();
  void drop(const char *cause);

  const tenon::base::TensorType type;
  tenon::base::Mutex mutex;
  tenon::base::Buffer memory;
  const char *lostBecause = nullptr;
  /// One for each NumPy array or DLPack capsule that shows the memory.
  std::vector<tenon::base::Buffer> lent;
};

namespace tenon::pjrt {

PJRT_Event *readyEvent();
PJRT_Device *const &theDevice();
PJRT_Memory *const &theMemory();
inline constexpr std::string_view memoryKind = "device";

PJRT_Error *makeError(PJRT_Error_Code code, std::string message);
PJRT_Buffer_Type toPjrtType(ElementType type);

inline void give(std::string_view text, const char *&data, size_t &size) {
  data = text.data();
  size = text.size();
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

void defineBuffers(PJRT_Api &api);
void defineExecutables(PJRT_Api &api);

} // namespace tenon::pjrt
