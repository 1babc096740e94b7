// What the fuzz targets share. A `base::Error` is a refusal; anything else is a finding.
#pragma once

#include "base/Error.h"
#include "base/Tensor.h"
#include "format/Checksum.h"

namespace tenon::base {

template <class Body>
int attempt(const uint8_t *data, size_t size, Body body) {
  try {
    body(Buffer::copyOf(std::as_bytes(std::span(data, size))));
  } catch (const Error &) {
    return 0;
  }
  return 0;
}

/// Reads every byte that the type promises, for AddressSanitizer to see.
inline void touch(const Tensor &tensor) {
  [[maybe_unused]] volatile uint64_t sum = checksumOf({tensor.data(), tensor.type.bytes()});
}

} // namespace tenon::base
