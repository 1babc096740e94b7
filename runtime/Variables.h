// The tensors that a loaded program keeps from one run to the next.
#pragma once

#include "base/Fork.h"
#include "runtime/Base.h"

#include <array>

namespace tenon::runtime {

/// Each has two buffers. A run reads one and writes the other, and a single store then exchanges
/// them all. So neither a run that fails nor a fork in the middle of one shows a part of an update.
class Variables {
public:
  void add(const TensorType &type, std::span<const std::byte> initialValue) {
    allTypes.push_back(type);
    buffers[0].push_back(Buffer::copyOf(initialValue));
    buffers[1].push_back(Buffer::allocate(initialValue.size()));
  }

  const std::vector<TensorType> &types() const { return allTypes; }
  const std::vector<Buffer> &now() const { return buffers[current]; }
  const std::vector<Buffer> &next() const { return buffers[1 - current]; }
  void advance() { current.store(1 - current, std::memory_order_release); }

  /// Held for the whole of a run.
  Mutex turn;

private:
  std::vector<TensorType> allTypes;
  std::array<std::vector<Buffer>, 2> buffers;
  std::atomic<int> current;
};

} // namespace tenon::runtime
