// Builds the collectives from exchanges of bytes. A reduction is ordinary ops on what was
// exchanged, in the order of the group, so it takes any function and gives the same bits on every
// rank.
#pragma once

#include "compiler/ttir/build/Builder.h"

#define GET_OP_CLASSES
#include "compiler/ttir/ir/CollectiveOp.h.inc"

namespace tenon::ttir {

/// Each lists its ranks in order. Only reductions and broadcasts allow them to differ in size.
using Groups = llvm::SmallVector<Dims>;

/// The ranks of a row-major mesh that differ only along `axes`, the first of which changes slowest.
Groups groupsAlong(llvm::ArrayRef<int64_t> mesh, llvm::ArrayRef<int64_t> axes);

class Collectives {
public:
  using Value = mlir::Value;
  using Combiner = llvm::function_ref<Value(Value, Value)>;

  /// There is a group, and none is empty.
  Collectives(Builder &b, Groups groups);

  /// Of the largest group.
  int64_t size() const { return count; }
  /// This rank's in its group, as an i64; -1 if it is in none.
  Tensor position();

  /// This rank's share of `input`, without any exchange.
  Tensor partition(Value input, int64_t dim);
  Tensor allGather(Value input, int64_t dim);
  Tensor allToAll(Value input, int64_t split, int64_t concat);
  Tensor reduceScatter(Value input, int64_t dim, Combiner combine);
  Tensor allReduce(Value input, Combiner combine);
  /// `root` is a position, as an i32. A rank in no group gets zeros.
  Tensor broadcast(Value input, Value root);
  /// The groups are pairs of a source and a target. A rank that is no target gets zeros.
  Tensor permute(Value input);

private:
  Tensor exchange(llvm::StringRef kind, mlir::ValueRange inputs, llvm::ArrayRef<int64_t> shape);
  Tensor stack(Value input);
  Tensor swapParts(Value input, int64_t dim);
  Tensor joinParts(Value parts, int64_t dim);
  Tensor fold(Value parts, Combiner combine);
  Tensor lookUp(llvm::function_ref<int64_t(const Dims &group, int64_t position)> entry);

  Builder &b;
  Groups groups;
  int64_t count = 0;
};

/// As an i64.
Tensor ownRank(Builder &b);

/// The runtime checks the groups and shapes when it loads the program.
mlir::LogicalResult verifyCollective(mlir::Operation *op, llvm::StringRef kind);

} // namespace tenon::ttir
