#include "runtime/Pieces.h"

#include "base/Fork.h"
#include "format/Checksum.h"
#include "format/Weights.h"

#include <algorithm>
#include <mutex>
#include <unordered_map>

namespace tenon::runtime {
namespace {

/// The large weights of the process's programs. It keeps none of them alive.
class WeightPool {
public:
  // Never destroyed: a thread may load a program as the process ends.
  static WeightPool &get() {
    static WeightPool &instance = *new WeightPool;
    return instance;
  }

  /// A buffer with the same bytes: an earlier one if there is one, or else `weight` itself.
  Buffer intern(const Buffer &weight) {
    uint64_t checksum = checksumOf(weight.span());
    Buffer known;
    {
      std::lock_guard lock(mutex);
      known = byChecksum[checksum].lock();
      if (!known.data()) {
        byChecksum[checksum] = Buffer::Weak(weight);
        return weight;
      }
    }
    // Weights with equal checksums can be made on purpose.
    return known.text() == weight.text() ? known : weight;
  }

  void forgetReleased() {
    std::lock_guard lock(mutex);
    std::erase_if(byChecksum, [](const auto &entry) { return entry.second.isReleased(); });
  }

private:
  std::mutex mutex;
  std::unordered_map<uint64_t, Buffer::Weak> byChecksum;
};

/// The offsets of the large weights. A file may make its tensors overlap, and no cut goes through
/// one.
std::vector<uint64_t> findCuts(std::span<const Operand> tensors) {
  std::vector<Operand> weights(tensors.begin(), tensors.end());
  std::erase_if(weights, [](const Operand &weight) { return weight.bytes == 0; });
  std::ranges::sort(weights, {}, &Operand::offset);
  std::vector<uint64_t> cuts;
  uint64_t end = 0;
  for (const Operand &weight : weights) {
    bool beginsAlone = weight.offset >= end && weight.offset % tensorAlignment == 0;
    if (beginsAlone && weight.bytes >= largeWeightBytes)
      cuts.push_back(weight.offset);
    end = std::max(end, weight.offset + weight.bytes);
  }
  return cuts;
}

} // namespace

Pieces::Pieces(Buffer image, std::span<const Operand> weights)
    : weightsOffset(fb::GetProgram(image.data())->weights_offset()), starts{0} {
  for (uint64_t cut : findCuts(weights))
    starts.push_back(weightsOffset + cut);
  pieces = std::move(image).split(starts);
}

void Pieces::share() {
  if (pieces.size() == 1)
    return;
  DelayFork delay;
  WeightPool &pool = WeightPool::get();
  pool.forgetReleased();
  for (Buffer &weight : std::span(pieces).subspan(1))
    weight = pool.intern(weight);
}

std::byte *Pieces::weightAt(uint64_t offset) const {
  size_t position = weightsOffset + offset;
  size_t number = std::ranges::upper_bound(starts, position) - starts.begin() - 1;
  return pieces[number].data() + (position - starts[number]);
}

} // namespace tenon::runtime
