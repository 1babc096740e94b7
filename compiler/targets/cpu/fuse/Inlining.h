// The first step of fusion: which ops are roots, and which are inlined. Fusion.h defines the words.
//
// This is greedy producer-consumer fusion. It visits users before their operands, and inlines an op
// if that computes none of its elements twice. It never weighs recomputing against storing, and it
// never undoes a choice. So even an addition is stored if two nests use it, and two reductions of
// one tensor each read it.
#pragma once

#include "compiler/targets/cpu/fuse/FusionKind.h"

namespace tenon::cpu {

class Inlining {
public:
  explicit Inlining(mlir::Block &block);

  // An op that is neither is opaque, unused or outside the block.
  bool isRoot(mlir::Operation *op) const { return roots.contains(op); }
  bool isInlined(mlir::Operation *op) const;

private:
  llvm::DenseSet<mlir::Operation *> roots, inlined;
};

} // namespace tenon::cpu
