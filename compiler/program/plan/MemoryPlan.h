// Gives every tensor of a program its memory, so that a run allocates nothing.
#pragma once

#include "format/program_generated.h"

#include "mlir/Dialect/Func/IR/FuncOps.h"

#include <deque>

#include "compiler/support/sizes/Size.h"

namespace tenon {

/// The memory of tensors that are views of each other, or that replace each other in place.
struct Storage {
  fb::Space space = fb::Space::Arena;
  /// Which input or result.
  unsigned index = 0;
  Size bytes = 0;
  /// At the symbols' typical values.
  int64_t offset = 0;
  /// In the arena: storages that must end before this one begins, at any sizes.
  llvm::SmallVector<const Storage *, 2> below = {};
  llvm::SmallVector<mlir::Value> values = {};
  /// The op that first writes it; null for the caller's memory.
  mlir::Operation *birth = nullptr;
  bool writable = true;
  /// The innermost loop region that makes it anew or carries it. In a loop nested deeper, the next
  /// iteration still needs its contents.
  mlir::Region *loop = nullptr;
};

struct MemoryPlan {
  std::deque<Storage> storages;
  llvm::DenseMap<mlir::Value, Storage *> storageOf;
};

/// Decides which tensors share a storage, and adds a `program.copy` wherever sharing would be
/// wrong. Afterwards a loop, a branch or a return moves no data: each value is already where it
/// belongs.
MemoryPlan assignStorage(mlir::func::FuncOp function);

/// Sets the offset of each storage in the arena and what lies below it, and returns the arena's
/// size at the symbols' typical values.
int64_t layOutArena(mlir::func::FuncOp function, MemoryPlan &plan);

} // namespace tenon
