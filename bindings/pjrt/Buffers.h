// Arrays on a device.
#pragma once

#include "base/Tensor.h"
#include "bindings/pjrt/Devices.h"

/// Copies share its bytes, which are written only once none is left.
struct PJRT_Buffer {
  PJRT_Buffer(const tenon::base::Tensor &tensor, PJRT_Memory *memory,
              tenon::base::Dims minorToMajor = {});
  ~PJRT_Buffer();

  /// Throws if the array has lost its bytes.
  tenon::base::Buffer share();
  void drop(const char *cause);

  const tenon::base::TensorType type;
  tenon::pjrt::Memory &memory;
  /// The layout, as in `Placement`.
  const tenon::base::Dims minorToMajor;
  bool isToken = false;

  tenon::base::Mutex mutex;
  tenon::base::Buffer bytes;
  const char *lostBecause = nullptr;
  /// One for each NumPy array that shows the bytes.
  std::vector<tenon::base::Buffer> lent;
};

namespace tenon::pjrt {

/// It only orders effects, and has no elements.
PJRT_Buffer *makeToken(PJRT_Memory *memory);

PJRT_Buffer_Type toPjrtType(ElementType type);

/// Spells out the row-major order, for which an empty one stands.
std::span<const int64_t> fullOrder(const base::Dims &minorToMajor, size_t rank);
/// In bytes.
base::Dims stridesOf(const base::TensorType &type, const base::Dims &minorToMajor = {});
/// The strides count bytes, since those of a host array need not be whole elements.
void copyArray(const base::TensorType &type, const void *from, base::Dims fromStrides, void *to,
               base::Dims toStrides);

} // namespace tenon::pjrt
