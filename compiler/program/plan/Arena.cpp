#include "compiler/program/plan/MemoryPlan.h"
#include "compiler/program/write/Weights.h"

#include <map>

using namespace mlir;

namespace tenon {
namespace {

class Arena {
public:
  int64_t allocate(int64_t bytes) {
    std::optional<int64_t> warm = findWarm(bytes);
    int64_t offset = warm ? *warm : findLowest(bytes);
    auto gap = std::prev(gaps.upper_bound(offset));
    auto [begin, end] = std::pair<int64_t, int64_t>(*gap);
    gaps.erase(gap);
    if (begin < offset)
      gaps[begin] = offset;
    if (offset + bytes < end)
      gaps[offset + bytes] = end;
    size = std::max(size, offset + bytes);
    return offset;
  }

  void free(int64_t offset, int64_t bytes) {
    freed[bytes].push_back(offset);
    int64_t end = offset + bytes;
    if (auto above = gaps.extract(end))
      end = above.mapped();
    auto next = gaps.lower_bound(offset);
    bool joinsGapBelow = next != gaps.begin() && std::prev(next)->second == offset;
    gaps[joinsGapBelow ? std::prev(next)->first : offset] = end;
  }

  int64_t size = 0;

private:
  /// The range of this size that was freed last is the likeliest to be in the cache still.
  std::optional<int64_t> findWarm(int64_t bytes) {
    for (SmallVector<int64_t> &offsets = freed[bytes]; !offsets.empty();) {
      int64_t offset = offsets.pop_back_val();
      auto above = gaps.upper_bound(offset);
      if (above != gaps.begin() && std::prev(above)->second - offset >= bytes)
        return offset;
    }
    return std::nullopt;
  }

  int64_t findLowest(int64_t bytes) const {
    // A whole search of a badly fragmented arena would make the plan's time quadratic.
    constexpr int mostTries = 1000;
    auto gap = gaps.begin();
    for (int tries = 0; tries < mostTries && gap != gaps.end(); ++tries, ++gap)
      if (gap->second - gap->first >= bytes)
        return gap->first;
    return gaps.rbegin()->first;
  }

  /// The end of each free range, by its offset. The last one has no real end.
  std::map<int64_t, int64_t> gaps = {{0, INT64_MAX}};
  DenseMap<int64_t, SmallVector<int64_t>> freed; // Offsets by size, the latest last.
};

int64_t alignedBytes(const Storage *storage) {
  return llvm::alignTo(storage->bytes, tensorAlignment);
}

} // namespace

int64_t layOutArena(func::FuncOp function, MemoryPlan &plan) {
  // A storage lives until the end of the last op in its own block that holds a use, so one that is
  // read in a loop outlasts all iterations.
  DenseMap<Operation *, SmallVector<Storage *>> births, deaths;
  for (Storage &storage : plan.storages) {
    if (storage.space != fb::Space::Arena || storage.values.empty() || storage.bytes == 0)
      continue;
    Operation *last = storage.birth;
    for (Value value : storage.values)
      for (Operation *user : value.getUsers())
        if (Operation *holder = last->getBlock()->findAncestorOpInBlock(*user);
            last->isBeforeInBlock(holder))
          last = holder;
    births[storage.birth].push_back(&storage);
    deaths[last].push_back(&storage);
  }

  Arena arena;
  function->walk([&](Operation *op, const WalkStage &stage) {
    if (stage.isBeforeAllRegions())
      for (Storage *storage : births.lookup(op))
        storage->offset = arena.allocate(alignedBytes(storage));
    if (stage.isAfterAllRegions())
      for (Storage *storage : deaths.lookup(op))
        arena.free(storage->offset, alignedBytes(storage));
  });
  return arena.size;
}

} // namespace tenon
