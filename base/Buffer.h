// Bytes with shared ownership: allocated, mapped from a file, or borrowed.
#pragma once

#include <cstddef>
#include <filesystem>
#include <memory>
#include <span>
#include <string_view>
#include <vector>

namespace tenon::base {

class Buffer {
public:
  class Weak;

  Buffer() = default;

  /// Uninitialised and 64-aligned; on huge pages if large.
  static Buffer allocate(size_t size);
  /// The same, but released memory is kept for the next request, which then faults no page in.
  static Buffer recycle(size_t size);
  /// As `allocate`, for a larger size. It may take over the pages of `old`, which then need not be
  /// faulted in again. The two are never in memory together.
  static Buffer replace(Buffer old, size_t size);
  /// Zeros, whose small pages take no memory until they are written.
  static Buffer zeros(size_t size);
  static Buffer copyOf(std::span<const std::byte> bytes);
  /// A copy of a file's contents, which nothing that happens to the file can reach.
  static Buffer read(const std::filesystem::path &path);
  /// A file's contents where they lie, so the file must not change. Writes to them stay private.
  static Buffer map(const std::filesystem::path &path);
  /// Memory that the caller keeps alive.
  static Buffer borrow(const void *data, size_t size) {
    return {{std::shared_ptr<void>(), static_cast<std::byte *>(const_cast<void *>(data))}, size};
  }

  std::byte *data() const { return bytes.get(); }
  size_t size() const { return count; }
  std::span<const std::byte> span() const { return {data(), count}; }
  std::string_view text() const { return {reinterpret_cast<const char *>(data()), count}; }
  /// Whether no other buffer has a share in the bytes.
  bool isUnique() const { return bytes.use_count() == 1; }
  Buffer slice(size_t offset, size_t size) const { return {{bytes, data() + offset}, size}; }
  /// Cuts it into slices that begin at `starts`, which ascend from 0. If it was allocated and is
  /// unique, each slice's pages are released with that slice, and not with the last of them.
  std::vector<Buffer> split(std::span<const size_t> starts) &&;

private:
  Buffer(std::shared_ptr<std::byte> bytes, size_t count) : bytes(std::move(bytes)), count(count) {}

  std::shared_ptr<std::byte> bytes;
  size_t count = 0;
};

/// Knows a buffer without keeping it alive.
class Buffer::Weak {
public:
  Weak() = default;
  explicit Weak(const Buffer &buffer) : bytes(buffer.bytes), count(buffer.count) {}

  bool isReleased() const { return bytes.expired(); }
  /// The buffer, or one without data if it has been released.
  Buffer lock() const {
    std::shared_ptr<std::byte> alive = bytes.lock();
    return alive ? Buffer(alive, count) : Buffer();
  }

private:
  std::weak_ptr<std::byte> bytes;
  size_t count = 0;
};

constexpr size_t alignUp(size_t size, size_t alignment) {
  return (size + alignment - 1) / alignment * alignment;
}

} // namespace tenon::base
