#include "base/Strided.h"

#include "base/Elements.h"

#include <algorithm>

namespace tenon::base {

int64_t iterations(const Loops &loops) {
  Dims sizes;
  for (const Loop &loop : loops)
    sizes.push_back(loop.size);
  return product(sizes);
}

Loops merged(const Loops &loops) {
  Loops result;
  for (const Loop &loop : loops) {
    if (loop.size == 0)
      return {{0}};
    if (loop.size == 1)
      continue;
    auto continues = [&](int64_t outer, int64_t inner) { return outer == inner * loop.size; };
    if (!result.empty() && std::ranges::equal(result.back().strides, loop.strides, continues))
      result.back() = {result.back().size * loop.size, loop.strides};
    else
      result.push_back(loop);
  }
  return result;
}

Loop popInner(Loops &loops) {
  if (loops.empty())
    return {};
  Loop inner = loops.back();
  loops.pop_back();
  return inner;
}

Dims denseStrides(const Dims &shape) {
  Dims strides(shape.size(), 1);
  for (size_t dim = shape.size(); dim-- > 1;)
    strides[dim - 1] = strides[dim] * shape[dim];
  return strides;
}

Dims broadcastStrides(const Dims &shape, const Dims &target) {
  require(shape.size() <= target.size(), "an input has more dimensions than the output");
  Dims own = denseStrides(shape), strides(target.size() - shape.size(), 0);
  for (size_t dim = 0; dim < shape.size(); ++dim) {
    require(shape[dim] == 1 || shape[dim] == target[strides.size()],
            "an input does not broadcast to the output");
    strides.push_back(shape[dim] == 1 ? 0 : own[dim]);
  }
  return strides;
}

int64_t stepped(int64_t stride, int64_t step, int64_t size) {
  int64_t result = 0;
  require(size <= 1 || !__builtin_mul_overflow(stride, step, &result), "a stride overflows");
  return result;
}

void requireInside(int64_t first, const Dims &shape, const Dims &strides, int64_t extent) {
  if (product(shape) == 0)
    return;
  __int128 lowest = first, highest = first;
  for (size_t dim = 0; dim < shape.size(); ++dim)
    (strides[dim] < 0 ? lowest : highest) += __int128(shape[dim] - 1) * strides[dim];
  require(lowest >= 0 && highest < extent, "a view reaches outside its tensor");
}

void widenStrided(ElementType type, const void *from, int64_t stride, int64_t count, void *to) {
  if (stride == 1)
    return widen(type, from, count, to);
  Chunk dense;
  withSize(info(type).bytes(), [&](auto bytes) {
    for (int64_t i = 0; i < count; ++i)
      std::memcpy(dense.bytes + i * bytes,
                  static_cast<const std::byte *>(from) + i * stride * int64_t(bytes), bytes);
  });
  widen(type, dense.bytes, count, to);
}

StridedCopy::StridedCopy(ElementType type, const Dims &shape, const Dims &from, const Dims &to)
    : runBytes(info(type).bytes()) {
  int64_t bytes = info(type).bytes();
  for (size_t dim = 0; dim < shape.size(); ++dim)
    outer.push_back({shape[dim], {from[dim] * bytes, to[dim] * bytes}});
  outer = merged(outer);
  if (!outer.empty() && outer.back().strides == Offsets{bytes, bytes})
    runBytes *= popInner(outer).size;
  writing = popInner(outer);
  auto spacing = [](const Loop &loop) { return std::abs(loop.strides[0]); };
  auto densest = std::ranges::min_element(outer, {}, spacing);
  if (densest != outer.end() && spacing(*densest) < spacing(writing))
    std::rotate(densest, densest + 1, outer.end());
  reading = popInner(outer);
}

void StridedCopy::operator()(const void *from, void *to) const {
  // Tiles use each cache line of a transposed source whole before it is evicted.
  constexpr int64_t tile = 16;
  int64_t width = std::abs(reading.strides[0]) < std::abs(writing.strides[0]) ? tile : writing.size;
  withSize(runBytes, [&](auto bytes) {
    auto copyRow = [bytes, step = writing.strides](const std::byte *source, std::byte *target,
                                                   int64_t begin, int64_t end) {
      for (int64_t j = begin; j < end; ++j)
        std::memcpy(target + j * step[1], source + j * step[0], bytes);
    };
    forEach(outer, [&](Offsets at) {
      for (int64_t top = 0; top < reading.size; top += tile)
        for (int64_t left = 0; left < writing.size; left += width)
          for (int64_t i = top; i < std::min(top + tile, reading.size); ++i)
            copyRow(static_cast<const std::byte *>(from) + at[0] + i * reading.strides[0],
                    static_cast<std::byte *>(to) + at[1] + i * reading.strides[1], left,
                    std::min(left + width, writing.size));
    });
  });
}

} // namespace tenon::base
