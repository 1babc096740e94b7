// Lays storages out in one arena, by acting out a run with a first-fit allocator. It does not look
// ahead, so a small storage that lives long may split a gap that a later, large one needed.
//
// Symbolic sizes are laid out at their typical values. That fixes the order of the storages that
// live at the same time, and each call stacks them in that order at its own sizes.
#include "compiler/program/plan/MemoryPlan.h"
#include "format/Weights.h"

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
    int64_t begin = gap->first;
    int64_t end = gap->second;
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
    int64_t begin = joinsGapBelow ? std::prev(next)->first : offset;
    gaps[begin] = end;
  }

  int64_t size = 0;

private:
  /// The range of this size that was freed last is the likeliest to be in the cache still.
  std::optional<int64_t> findWarm(int64_t bytes) {
    SmallVector<int64_t> &offsets = freed[bytes];
    while (!offsets.empty()) {
      int64_t offset = offsets.pop_back_val();
      auto above = gaps.upper_bound(offset);
      bool isStillFree = above != gaps.begin() && std::prev(above)->second - offset >= bytes;
      if (isStillFree)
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
  return llvm::alignTo(std::max<int64_t>(storage->bytes.typical(), 1), tensorAlignment);
}

/// The last op in the block of a storage's birth that holds a use of it. So one that is read in a
/// loop outlasts all iterations.
Operation *deathOf(const Storage &storage) {
  Block *block = storage.birth->getBlock();
  Operation *last = storage.birth;
  for (Value value : storage.values)
    for (Operation *user : value.getUsers()) {
      Operation *holder = block->findAncestorOpInBlock(*user);
      if (last->isBeforeInBlock(holder))
        last = holder;
    }
  return last;
}

} // namespace

int64_t layOutArena(func::FuncOp function, MemoryPlan &plan) {
  DenseMap<Operation *, SmallVector<Storage *>> births, deaths;
  for (Storage &storage : plan.storages) {
    if (storage.space != fb::Space::Arena || storage.values.empty() || storage.bytes == 0)
      continue;
    births[storage.birth].push_back(&storage);
    deaths[deathOf(storage)].push_back(&storage);
  }

  Arena arena;
  std::map<int64_t, Storage *> living; // By their offsets.
  auto allocate = [&](Storage *storage) {
    storage->offset = arena.allocate(alignedBytes(storage));
    // The others that are alive follow through the two neighbours.
    auto self = living.emplace(storage->offset, storage).first;
    if (self != living.begin())
      storage->below.push_back(std::prev(self)->second);
    if (std::next(self) != living.end())
      std::next(self)->second->below.push_back(storage);
  };
  auto free = [&](Storage *storage) {
    arena.free(storage->offset, alignedBytes(storage));
    living.erase(storage->offset);
  };
  function->walk([&](Operation *op, const WalkStage &stage) {
    if (stage.isBeforeAllRegions())
      llvm::for_each(births.lookup(op), allocate);
    if (stage.isAfterAllRegions())
      llvm::for_each(deaths.lookup(op), free);
  });
  return arena.size;
}

} // namespace tenon
