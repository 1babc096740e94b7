// A file descriptor that closes itself and reports failures with its file's name.
#pragma once

#include "base/Error.h"

#include <cstring>
#include <span>
#include <unistd.h>

namespace tenon::base {

class Descriptor {
public:
  /// `number` comes from a call such as `open`; `purpose` completes "cannot ...".
  Descriptor(int number, std::string_view purpose) : number(number), purpose(purpose) {
    check(number >= 0);
  }
  Descriptor(const Descriptor &) = delete;
  ~Descriptor() { close(number); }

  operator int() const { return number; }
  std::string path() const { return "/proc/self/fd/" + std::to_string(number); }

  void check(bool succeeded) const {
    if (!succeeded)
      fail("cannot ", purpose, ": ", std::strerror(errno));
  }

  void write(std::span<const std::byte> bytes) const {
    while (!bytes.empty()) {
      ssize_t count = ::write(number, bytes.data(), bytes.size());
      check(count >= 0 || errno == EINTR);
      bytes = bytes.subspan(std::max<ssize_t>(count, 0));
    }
  }

  /// Fills `room` unless the file ends first, and gives the number of bytes.
  size_t read(std::span<std::byte> room) const {
    size_t filled = 0;
    while (filled < room.size()) {
      ssize_t count = ::read(number, room.data() + filled, room.size() - filled);
      if (count == 0)
        break;
      check(count > 0 || errno == EINTR);
      filled += std::max<ssize_t>(count, 0);
    }
    return filled;
  }

  std::string readToEnd() const {
    std::string text;
    char block[1 << 16];
    size_t count = 0;
    do {
      count = read(std::as_writable_bytes(std::span(block)));
      text.append(block, count);
    } while (count == sizeof block);
    return text;
  }

private:
  int number;
  std::string purpose;
};

} // namespace tenon::base
