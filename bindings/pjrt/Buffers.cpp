// Arrays: their types, their way to and from the host, and their end.
#include "base/Strided.h"
#include "bindings/pjrt/Api.h"

#include <algorithm>
#include <numeric>

using namespace tenon::base;

Buffer PJRT_Buffer::share() {
  std::lock_guard lock(mutex);
  if (lostBecause)
    fail("the array has no value: ", lostBecause);
  return memory;
}

void PJRT_Buffer::drop(const char *cause) {
  std::lock_guard lock(mutex);
  memory = {};
  lostBecause = cause;
}

namespace tenon::pjrt {
namespace {

struct TypePair {
  ElementType own;
  PJRT_Buffer_Type theirs;
};

#define PAIR(own, theirs) {ElementType::own, PJRT_Buffer_Type_##theirs}
#define SAME(name) PAIR(name, name)
// clang-format off
constexpr TypePair types[] = {
    PAIR(Bool, PRED), PAIR(I2, S2), PAIR(I4, S4), PAIR(I8, S8), PAIR(I16, S16), PAIR(I32, S32),
    PAIR(I64, S64), SAME(U2), SAME(U4), SAME(U8), SAME(U16), SAME(U32), SAME(U64), SAME(F4E2M1FN),
    SAME(F6E2M3FN), SAME(F6E3M2FN), SAME(F8E3M4), SAME(F8E4M3), SAME(F8E4M3FN), SAME(F8E4M3FNUZ),
    SAME(F8E4M3B11FNUZ), SAME(F8E5M2), SAME(F8E5M2FNUZ), SAME(F8E8M0FNU), SAME(BF16), SAME(F16),
    SAME(F32), SAME(F64), SAME(C64), SAME(C128)};
// clang-format on
static_assert(std::size(types) == elementTypes.size());

TensorType typeOf(PJRT_Buffer_Type element, const int64_t *dims, size_t rank) {
  const TypePair *pair = std::ranges::find(types, element, &TypePair::theirs);
  require(pair != std::end(types), "Tenon's device holds no tokens and no one-bit integers");
  return {pair->own, {dims, dims + rank}};
}

/// In bytes, of a host array or of a layout that the host asks for.
Dims stridesOf(const TensorType &type, const PJRT_Buffer_MemoryLayout *layout = nullptr) {
  if (layout && layout->type == PJRT_Buffer_MemoryLayout_Type_Strides)
    return {layout->strides.byte_strides, layout->strides.byte_strides + type.rank()};
  require(!layout || layout->tiled.num_tiles == 0, "Tenon's device has no tiled layouts");
  Dims strides(type.rank());
  int64_t step = info(type.element).bytes();
  for (int64_t i = 0; i < type.rank(); ++i) {
    int64_t dim = layout ? layout->tiled.minor_to_major[i] : type.rank() - 1 - i;
    strides[dim] = std::exchange(step, step * type.shape[dim]);
  }
  return strides;
}

/// Copies bytes, since a host array's strides need not be whole elements.
void copy(const TensorType &type, const void *from, Dims fromStrides, void *to, Dims toStrides) {
  Dims shape = type.shape;
  shape.push_back(info(type.element).bytes());
  fromStrides.push_back(1);
  toStrides.push_back(1);
  if (type.size() > 0)
    StridedCopy(ElementType::U8, shape, fromStrides, toStrides)(from, to);
}

void fromHost(PJRT_Client_BufferFromHostBuffer_Args &a) {
  Tensor tensor = Tensor::allocate(typeOf(a.type, a.dims, a.num_dims));
  Dims dense = stridesOf(tensor.type);
  require(!a.device_layout || stridesOf(tensor.type, a.device_layout) == dense,
          "Tenon's device has only the row-major layout");
  copy(tensor.type, a.data,
       a.num_byte_strides ? Dims(a.byte_strides, a.byte_strides + a.num_dims) : dense,
       tensor.data(), dense);
  a.buffer = new PJRT_Buffer(tensor);
  a.done_with_host_buffer = readyEvent();
}

void toHost(PJRT_Buffer_ToHostBuffer_Args &a) {
  const TensorType &type = a.src->type;
  if (!a.dst) {
    a.dst_size = type.bytes();
    return;
  }
  require(a.dst_size >= type.bytes(), "the host's array is too small");
  copy(type, a.src->share().data(), stridesOf(type), a.dst, stridesOf(type, a.host_layout));
  a.event = readyEvent();
}

void describeLayout(PJRT_Buffer_GetMemoryLayout_Args &a) {
  static constexpr auto descending = [] {
    std::array<int64_t, maxRank> dims{};
    std::iota(dims.rbegin(), dims.rend(), 0);
    return dims;
  }();
  size_t rank = a.buffer->type.rank();
  require(rank <= maxRank, "the array has too many dimensions");
  a.layout.type = PJRT_Buffer_MemoryLayout_Type_Tiled;
  a.layout.tiled.minor_to_major = descending.data() + maxRank - rank;
  a.layout.tiled.minor_to_major_size = rank;
  a.layout.tiled.num_tiles = 0;
}

} // namespace

PJRT_Buffer_Type toPjrtType(ElementType type) {
  return std::ranges::find(types, type, &TypePair::own)->theirs;
}

void defineBuffers(PJRT_Api &api) {
  define(api.PJRT_Client_BufferFromHostBuffer, [](auto &a) { fromHost(a); });
  define(api.PJRT_Client_CreateUninitializedBuffer, [](auto &a) {
    a.buffer = new PJRT_Buffer(
        Tensor::allocate(typeOf(a.shape_element_type, a.shape_dims, a.shape_num_dims)));
  });
  define(api.PJRT_Buffer_ToHostBuffer, [](auto &a) { toHost(a); });
  auto alias = [](auto &a) { a.dst_buffer = new PJRT_Buffer({a.buffer->type, a.buffer->share()}); };
  define(api.PJRT_Buffer_CopyToDevice, alias);
  define(api.PJRT_Buffer_CopyToMemory, alias);

  define(api.PJRT_Buffer_ElementType, [](auto &a) { a.type = toPjrtType(a.buffer->type.element); });
  define(api.PJRT_Buffer_Dimensions, [](auto &a) {
    a.dims = a.buffer->type.shape.data();
    a.num_dims = a.buffer->type.rank();
  });
  define(api.PJRT_Buffer_UnpaddedDimensions, [](auto &a) {
    a.unpadded_dims = a.buffer->type.shape.data();
    a.num_dims = a.buffer->type.rank();
  });
  define(api.PJRT_Buffer_DynamicDimensionIndices, [](auto &a) { a.num_dynamic_dims = 0; });
  define(api.PJRT_Buffer_GetMemoryLayout, [](auto &a) { describeLayout(a); });
  define(api.PJRT_Buffer_OnDeviceSizeInBytes,
         [](auto &a) { a.on_device_size_in_bytes = a.buffer->type.bytes(); });
  define(api.PJRT_Buffer_Device, [](auto &a) { a.device = theDevice(); });
  define(api.PJRT_Buffer_Memory, [](auto &a) { a.memory = theMemory(); });
  define(api.PJRT_Buffer_ReadyEvent, [](auto &a) { a.event = readyEvent(); });

  // NumPy then shows an array's memory without a copy.
  define(api.PJRT_Buffer_IsOnCpu, [](auto &a) { a.is_on_cpu = true; });
  define(api.PJRT_Buffer_OpaqueDeviceMemoryDataPointer,
         [](auto &a) { a.device_memory_ptr = a.buffer->share().data(); });
  define(api.PJRT_Buffer_UnsafePointer,
         [](auto &a) { a.buffer_pointer = reinterpret_cast<uintptr_t>(a.buffer->share().data()); });
  define(api.PJRT_Buffer_IncreaseExternalReferenceCount, [](auto &a) {
    Buffer memory = a.buffer->share();
    std::lock_guard lock(a.buffer->mutex);
    a.buffer->lent.push_back(memory);
  });
  define(api.PJRT_Buffer_DecreaseExternalReferenceCount, [](auto &a) {
    std::lock_guard lock(a.buffer->mutex);
    require(!a.buffer->lent.empty(), "the array has no external reference");
    a.buffer->lent.pop_back();
  });

  define(api.PJRT_Buffer_Delete, [](auto &a) { a.buffer->drop("it was deleted"); });
  define(api.PJRT_Buffer_IsDeleted, [](auto &a) {
    std::lock_guard lock(a.buffer->mutex);
    a.is_deleted = a.buffer->lostBecause != nullptr;
  });
  define(api.PJRT_Buffer_Destroy, [](auto &a) { delete a.buffer; });
}

} // namespace tenon::pjrt
