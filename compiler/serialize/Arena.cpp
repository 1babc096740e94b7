#include "compiler/serialize/MemoryPlan.h"
#include "compiler/serialize/Weights.h"

#include <map>

using namespace mlir;

namespace tenon {
namespace {

class Arena {
public:
  int64_t allocate(int64_t bytes) {
    int64_t offset = findWarm(bytes).value_or(findLowest(bytes));
    live[offset] = offset + bytes;
    size = std::max(size, offset + bytes);
    return offset;
  }

  void free(int64_t offset) {
    freed[live[offset] - offset].push_back(offset);
    live.erase(offset);
  }

  int64_t size = 0;

private:
  /// The range of this size that was freed last is the likeliest to be in the cache still.
  std::optional<int64_t> findWarm(int64_t bytes) {
    for (SmallVector<int64_t> &offsets = freed[bytes]; !offsets.empty();) {
      int64_t offset = offsets.pop_back_val();
      auto above = live.lower_bound(offset + bytes);
      if (above == live.begin() || std::prev(above)->second <= offset)
        return offset;
    }
    return std::nullopt;
  }

  int64_t findLowest(int64_t bytes) const {
    int64_t offset = 0;
    for (auto [begin, end] : live) {
      if (begin - offset >= bytes)
        break;
      offset = end;
    }
    return offset;
  }

  std::map<int64_t, int64_t> live;               // The end of each range, by its offset.
  DenseMap<int64_t, SmallVector<int64_t>> freed; // Offsets by size, the latest last.
};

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
        storage->offset = arena.allocate(llvm::alignTo(storage->bytes, tensorAlignment));
    if (stage.isAfterAllRegions())
      for (Storage *storage : deaths.lookup(op))
        arena.free(storage->offset);
  });
  return arena.size;
}

} // namespace tenon
