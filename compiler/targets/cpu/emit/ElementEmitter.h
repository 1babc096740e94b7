// Inlining itself. An emitter asks for the elements of a tensor at an index. If the tensor is in a
// buffer they are loaded; otherwise its op computes them, and asks for those of its own operands.
//
// For `transpose(x) + 1`, where `x` is 2 x 3, asking at `2 * i + j` asks the transpose at the same
// index, which loads `x` at `i + 3 * j`. The code is one load and one addition.
#pragma once

#include "compiler/targets/cpu/emit/Memory.h"
#include "compiler/ttir/ir/KernelOps.h"

namespace tenon::cpu {

class ElementEmitter {
public:
  explicit ElementEmitter(Code &code) : code(code), indexer(code) {}

  /// From now on `tensor` is loaded, not computed.
  void bind(mlir::Value tensor, const Buffer &buffer);
  /// An anchor cannot compute an element on demand. Its emitter gives here those at the index that
  /// will be asked for next.
  void setAnchorValue(mlir::Value tensor, Expr value) { anchor = {tensor, value}; }

  /// The elements at a flat, row-major index. Outside the tensor they are arbitrary but harmless.
  /// The tensor must have some.
  Expr get(mlir::Value tensor, const Index &at, Lanes lanes);
  /// The elements of `operand` that its op, which has a `View` of it, reads for its result at `at`.
  Expr getOperand(mlir::OpOperand &operand, const Index &at, Lanes lanes);
  /// An integer element as an i64, saturated.
  Expr getPosition(mlir::Value tensor, const Index &at, Lanes lanes);
  /// Applies the region of a reduce, scatter or sort to vectors.
  Exprs applyRegion(mlir::Region &region, llvm::ArrayRef<Expr> arguments, Lanes lanes);
  /// For a tensor that is a view of a buffer.
  void prefetch(mlir::Value tensor, const Index &at, const Index &bytes);

  /// Has `body` write code with a new emitter that has the same buffers, and then erases that code.
  void dryRun(llvm::function_ref<void(ElementEmitter &)> body);
  /// How many of the loads so far were gathers.
  int gatherCount() const { return gathers; }

  Code &code;
  Indexer indexer;

private:
  /// A position in a concat's result, as coordinates before, along and after its axis.
  struct ConcatIndex {
    Index outer, along, inner;
  };

  ElementwiseOp fusableProduct(mlir::Operation *add) const;
  Expr compute(mlir::Operation *op, const Index &at, Lanes lanes);
  Expr compute(ttir::ConstantOp op, const Index &at, Lanes lanes);
  Expr compute(ttir::ArangeOp op, const Index &at, Lanes lanes);
  Expr compute(ttir::SizeOp op, const Index &at, Lanes lanes);
  Expr compute(ElementwiseOp op, const Index &at, Lanes lanes);
  Expr compute(ttir::PadOp op, const Index &at, Lanes lanes);
  Expr compute(ttir::ConcatOp op, const Index &at, Lanes lanes);
  Expr compute(ttir::GatherSlicesOp op, const Index &at, Lanes lanes);
  Expr compute(ttir::UnpackWeightsOp op, const Index &at, Lanes lanes);
  Expr concatenate(mlir::ValueRange inputs, int64_t axis, const ConcatIndex &at, Lanes lanes);
  Expr getAlong(mlir::Value tensor, int64_t axis, const ConcatIndex &at, Lanes lanes);
  Expr isWithin(const Index &position, Size size, Lanes lanes);
  Expr unlessEmpty(mlir::Value tensor, Lanes lanes, const llvm::APInt &otherwise,
                   llvm::function_ref<Expr()> read);
  Expr readPadded(ttir::PadOp op, const Index &at, Lanes lanes);

  /// Elements that have been written already.
  struct Known {
    Index at;
    Lanes lanes;
    Expr value;
  };
  struct AnchorValue {
    mlir::Value tensor;
    Expr value;
  };
  llvm::DenseMap<mlir::Value, Buffer> buffers;
  llvm::DenseMap<mlir::Value, std::vector<Known>> known;
  AnchorValue anchor;
  int gathers = 0;
};

} // namespace tenon::cpu
