// The checksums of a .tenon file. They show damage; they do not show who wrote the file.
#pragma once

#include <cstddef>
#include <cstring>
#include <span>

#define XXH_INLINE_ALL
#include <xxhash.h>

namespace tenon {

inline uint64_t checksumOf(std::span<const std::byte> bytes) {
  return XXH3_64bits(bytes.data(), bytes.size());
}

/// `head` is all of a file before its weights. Its last bytes are the checksum of the others.
inline constexpr size_t sealBytes = sizeof(uint64_t);

inline void seal(std::span<std::byte> head) {
  uint64_t sum = checksumOf(head.first(head.size() - sealBytes));
  std::memcpy(head.last(sealBytes).data(), &sum, sealBytes);
}

inline bool isSealed(std::span<const std::byte> head) {
  uint64_t sum = checksumOf(head.first(head.size() - sealBytes));
  return std::memcmp(head.last(sealBytes).data(), &sum, sealBytes) == 0;
}

} // namespace tenon
