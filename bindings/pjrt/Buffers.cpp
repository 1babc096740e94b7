// Their types, their way to and from the host, and their end.
#include "bindings/pjrt/Buffers.h"

#include "base/Strided.h"

#include <algorithm>
#include <mutex>
#include <numeric>
#include <utility>

using namespace tenon::base;

PJRT_Buffer::PJRT_Buffer(const Tensor &tensor, PJRT_Memory *memory, Dims minorToMajor)
    : type(tensor.type), memory(tenon::pjrt::memoryOf(memory)),
      minorToMajor(std::move(minorToMajor)), bytes(tensor.buffer) {
  PJRT_Device &device = *this->memory.device;
  int64_t inUse = device.bytesInUse += int64_t(bytes.size());
  int64_t peak = device.peakBytesInUse;
  while (peak < inUse && !device.peakBytesInUse.compare_exchange_weak(peak, inUse)) {
  }
}

PJRT_Buffer::~PJRT_Buffer() { memory.device->bytesInUse -= int64_t(bytes.size()); }

Buffer PJRT_Buffer::share() {
  std::lock_guard lock(mutex);
  if (lostBecause)
    fail("the array has no value: ", lostBecause);
  return bytes;
}

void PJRT_Buffer::drop(const char *cause) {
  std::lock_guard lock(mutex);
  memory.device->bytesInUse -= int64_t(bytes.size());
  bytes = {};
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
  require(pair != std::end(types), "Tenon's device holds no one-bit integers");
  return {pair->own, {dims, dims + rank}};
}

/// Empty for row-major.
Dims orderOf(const PJRT_Buffer_MemoryLayout *layout, size_t rank) {
  if (!layout)
    return {};
  require(layout->type == PJRT_Buffer_MemoryLayout_Type_Tiled && layout->tiled.num_tiles == 0,
          "a layout of Tenon's device is only an order of the dimensions");
  Dims order(layout->tiled.minor_to_major, layout->tiled.minor_to_major + rank);
  return std::ranges::equal(order, fullOrder({}, rank)) ? Dims() : order;
}

PJRT_Buffer *allocate(PJRT_Buffer_Type element, const int64_t *dims, size_t rank,
                      const PJRT_Buffer_MemoryLayout *layout, PJRT_Device *device,
                      PJRT_Memory *memory) {
  if (!memory)
    memory = device->memories.front();
  if (element == PJRT_Buffer_Type_TOKEN)
    return makeToken(memory);
  return new PJRT_Buffer(Tensor::allocate(typeOf(element, dims, rank)), memory,
                         orderOf(layout, rank));
}

void fromHost(PJRT_Client_BufferFromHostBuffer_Args &a) {
  a.buffer = allocate(a.type, a.dims, a.num_dims, a.device_layout, a.device, a.memory);
  const TensorType &type = a.buffer->type;
  Dims hostStrides =
      a.num_byte_strides ? Dims(a.byte_strides, a.byte_strides + a.num_dims) : stridesOf(type);
  copyArray(type, a.data, hostStrides, a.buffer->bytes.data(),
            stridesOf(type, a.buffer->minorToMajor));
  a.done_with_host_buffer = readyEvent();
}

void toHost(PJRT_Buffer_ToHostBuffer_Args &a) {
  const TensorType &type = a.src->type;
  if (!a.dst) {
    a.dst_size = type.bytes();
    return;
  }
  require(a.dst_size >= type.bytes(), "the host's array is too small");
  Dims strides = stridesOf(type, a.src->minorToMajor), hostStrides = strides;
  if (const PJRT_Buffer_MemoryLayout *layout = a.src->isToken ? nullptr : a.host_layout)
    hostStrides =
        layout->type == PJRT_Buffer_MemoryLayout_Type_Strides
            ? Dims(layout->strides.byte_strides, layout->strides.byte_strides + type.rank())
            : stridesOf(type, orderOf(layout, type.rank()));
  copyArray(type, a.src->share().data(), strides, a.dst, hostStrides);
  a.event = readyEvent();
}

/// All memories are the host's, so the copy shares the bytes.
PJRT_Buffer *copyTo(PJRT_Buffer &buffer, PJRT_Memory *memory) {
  if (buffer.isToken)
    return makeToken(memory);
  return new PJRT_Buffer({buffer.type, buffer.share()}, memory, buffer.minorToMajor);
}

size_t rankOf(const PJRT_Buffer &buffer) { return buffer.isToken ? 0 : buffer.type.rank(); }

void describeLayout(PJRT_Buffer_GetMemoryLayout_Args &a) {
  std::span<const int64_t> order = fullOrder(a.buffer->minorToMajor, rankOf(*a.buffer));
  a.layout.type = PJRT_Buffer_MemoryLayout_Type_Tiled;
  a.layout.tiled.minor_to_major = order.data();
  a.layout.tiled.minor_to_major_size = order.size();
  a.layout.tiled.num_tiles = 0;
}

} // namespace

PJRT_Buffer_Type toPjrtType(ElementType type) {
  return std::ranges::find(types, type, &TypePair::own)->theirs;
}

PJRT_Buffer *makeToken(PJRT_Memory *memory) {
  auto *token = new PJRT_Buffer(Tensor::allocate({ElementType::Bool, {0}}), memory);
  token->isToken = true;
  return token;
}

std::span<const int64_t> fullOrder(const Dims &minorToMajor, size_t rank) {
  static constexpr auto descending = [] {
    std::array<int64_t, maxRank> dims{};
    std::iota(dims.rbegin(), dims.rend(), 0);
    return dims;
  }();
  require(rank <= maxRank, "the array has too many dimensions");
  return minorToMajor.empty() ? std::span(descending).last(rank) : minorToMajor;
}

Dims stridesOf(const TensorType &type, const Dims &minorToMajor) {
  Dims strides(type.rank());
  int64_t step = info(type.element).bytes();
  for (int64_t dim : fullOrder(minorToMajor, type.rank()))
    strides[dim] = std::exchange(step, step * type.shape[dim]);
  return strides;
}

void copyArray(const TensorType &type, const void *from, Dims fromStrides, void *to,
               Dims toStrides) {
  Dims shape = type.shape;
  shape.push_back(info(type.element).bytes());
  fromStrides.push_back(1);
  toStrides.push_back(1);
  if (type.size() > 0)
    StridedCopy(ElementType::U8, shape, fromStrides, toStrides)(from, to);
}

void defineBuffers(PJRT_Api &api) {
  define(api.PJRT_Client_BufferFromHostBuffer, [](auto &a) { fromHost(a); });
  define(api.PJRT_Client_CreateUninitializedBuffer, [](auto &a) {
    a.buffer = allocate(a.shape_element_type, a.shape_dims, a.shape_num_dims, a.shape_layout,
                        a.device, a.memory);
  });
  define(api.PJRT_Buffer_ToHostBuffer, [](auto &a) { toHost(a); });
  define(api.PJRT_Buffer_CopyToDevice,
         [](auto &a) { a.dst_buffer = copyTo(*a.buffer, a.dst_device->memories.front()); });
  define(api.PJRT_Buffer_CopyToMemory,
         [](auto &a) { a.dst_buffer = copyTo(*a.buffer, a.dst_memory); });

  define(api.PJRT_Buffer_ElementType, [](auto &a) {
    a.type = a.buffer->isToken ? PJRT_Buffer_Type_TOKEN : toPjrtType(a.buffer->type.element);
  });
  define(api.PJRT_Buffer_Dimensions, [](auto &a) {
    a.dims = a.buffer->type.shape.data();
    a.num_dims = rankOf(*a.buffer);
  });
  define(api.PJRT_Buffer_UnpaddedDimensions, [](auto &a) {
    a.unpadded_dims = a.buffer->type.shape.data();
    a.num_dims = rankOf(*a.buffer);
  });
  define(api.PJRT_Buffer_DynamicDimensionIndices, [](auto &a) { a.num_dynamic_dims = 0; });
  define(api.PJRT_Buffer_GetMemoryLayout, [](auto &a) { describeLayout(a); });
  define(api.PJRT_Buffer_OnDeviceSizeInBytes,
         [](auto &a) { a.on_device_size_in_bytes = a.buffer->type.bytes(); });
  define(api.PJRT_Buffer_Device, [](auto &a) { a.device = a.buffer->memory.device; });
  define(api.PJRT_Buffer_Memory, [](auto &a) { a.memory = &a.buffer->memory; });
  define(api.PJRT_Buffer_ReadyEvent, [](auto &a) { a.event = readyEvent(); });

  // NumPy then shows an array's memory without a copy.
  define(api.PJRT_Buffer_IsOnCpu, [](auto &a) { a.is_on_cpu = true; });
  define(api.PJRT_Buffer_OpaqueDeviceMemoryDataPointer,
         [](auto &a) { a.device_memory_ptr = a.buffer->share().data(); });
  define(api.PJRT_Buffer_UnsafePointer,
         [](auto &a) { a.buffer_pointer = reinterpret_cast<uintptr_t>(a.buffer->share().data()); });
  define(api.PJRT_Buffer_IncreaseExternalReferenceCount, [](auto &a) {
    Buffer bytes = a.buffer->share();
    std::lock_guard lock(a.buffer->mutex);
    a.buffer->lent.push_back(bytes);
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
