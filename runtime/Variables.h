// The tensors that a loaded program keeps from one run to the next.
#pragma once

#include "base/Fork.h"
#include "runtime/Base.h"

#include <array>
#include <unistd.h>

namespace tenon::runtime {

struct Variable {
  TensorType type;
  /// In the program's file. It is empty for all zeros.
  std::span<const std::byte> initialValue;
  /// Whether a run updates it where it lies, as it does a cache that is too large to copy.
  bool isInPlace;
  /// Whether it begins as random bytes instead of its initial value.
  bool isRandom;
};

/// Each has two buffers, unless it is updated in place. A run reads one and writes the other, and a
/// single store then exchanges them all. So neither a run that fails nor a fork in the middle of
/// one shows a part of an update, except of those that are updated in place.
class Variables {
public:
  explicit Variables(std::span<const Variable> variables) { reset(variables); }

  /// Gives each its initial value.
  void reset(std::span<const Variable> variables) {
    std::array<std::vector<Buffer>, 2> fresh;
    for (const auto &[type, initialValue, isInPlace, isRandom] : variables) {
      Buffer value =
          initialValue.empty() ? Buffer::zeros(type.bytes()) : Buffer::copyOf(initialValue);
      if (isRandom)
        require(getentropy(value.data(), value.size()) == 0, "the system gives no random seed");
      fresh[current].push_back(value);
      fresh[1 - current].push_back(isInPlace ? value : Buffer::allocate(value.size()));
    }
    DelayFork delay;
    buffers.swap(fresh);
  }

  const std::vector<Buffer> &now() const { return buffers[current]; }
  const std::vector<Buffer> &next() const { return buffers[1 - current]; }
  void advance() { current.store(1 - current, std::memory_order_release); }

  /// Held for the whole of a run.
  Mutex turn;

private:
  std::array<std::vector<Buffer>, 2> buffers;
  std::atomic<int> current;
};

} // namespace tenon::runtime
