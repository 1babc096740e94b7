// Fusion itself: the elements of a tensor that is in no buffer are computed where they are needed,
// from the elements of its op's operands.
#pragma once

#include "compiler/targets/cpu/emit/Memory.h"
#include "compiler/ttir/ir/Ops.h"

namespace tenon::cpu {

class Elements {
public:
  explicit Elements(Code &code) : code(code), indexer(code) {}

  /// From now on `tensor` is loaded, not computed.
  void bind(mlir::Value tensor, const Buffer &buffer);
  /// Gives the value of a reduction or contraction at the index that will be asked for next.
  void pin(mlir::Value tensor, Expr value) { pinned = {tensor, value}; }

  /// The elements at a flat, row-major index. Outside the tensor they are arbitrary but harmless.
  Expr get(mlir::Value tensor, const Index &at, int lanes);
  /// An integer element as an i64, saturated.
  Expr getPosition(mlir::Value tensor, const Index &at, int lanes);
  /// Applies the body of a reduce, scatter or sort to vectors.
  Exprs run(mlir::Region &body, llvm::ArrayRef<Expr> arguments, int lanes);
  /// For a tensor that is a view of a buffer.
  void prefetch(mlir::Value tensor, const Index &at, const Index &bytes);

  // Two questions about the code that `body` would write, answered by writing and erasing it.
  using Trial = llvm::function_ref<void(Elements &, llvm::ArrayRef<Index>)>;
  /// Splits the axes of each flat index until no further split would spare a division.
  void refine(llvm::MutableArrayRef<Axes> spaces, Trial body);
  /// How many loads gather if `lanes` run along the last axis of one of the flat indices.
  int countGathers(llvm::ArrayRef<Axes> spaces, size_t alongSpace, int lanes, Trial body);

  Code &code;
  Indexer indexer;

private:
  ElementwiseOp fusableProduct(mlir::Operation *add) const;
  Expr compute(mlir::Operation *op, const Index &at, int lanes);
  Expr compute(ttir::ArangeOp op, const Index &at, int lanes);
  Expr compute(ttir::PadOp op, const Index &at, int lanes);
  Expr compute(ttir::ConcatOp op, const Index &at, int lanes);
  Expr compute(ttir::GatherSlicesOp op, const Index &at, int lanes);
  Expr concatenate(mlir::ValueRange inputs, int64_t axis, const Index &outer, const Index &position,
                   const Index &inner, int lanes);
  void sketch(llvm::function_ref<void(Elements &)> body);
  Index unknown(int64_t count);

  struct Known {
    Index at;
    int lanes;
    Expr value;
  };
  llvm::DenseMap<mlir::Value, Buffer> buffers;
  llvm::DenseMap<mlir::Value, std::vector<Known>> known;
  std::pair<mlir::Value, Expr> pinned;
  int gathers = 0;
};

} // namespace tenon::cpu
