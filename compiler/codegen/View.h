// Where an op finds its operands' elements, for the ops that read them at regular steps.
#pragma once

#include "compiler/codegen/Index.h"

namespace tenon::cpu {

/// Maps a flat index to another: each digit of the first moves the second by a stride.
struct View {
  struct Dim {
    int64_t size;
    int64_t stride;
  };

  View() = default;
  /// Drops dimensions of size 1 and merges those that continue one another.
  View(llvm::ArrayRef<int64_t> sizes, llvm::ArrayRef<int64_t> strides, int64_t offset = 0);

  Index apply(Indexer &indexer, Index index, int lanes = 1) const;
  int64_t size() const;

  llvm::SmallVector<Dim> dims;
  int64_t offset = 0;
};

/// For an operand of a view or of an elementwise op.
std::optional<View> viewOf(mlir::OpOperand &operand);

/// An element of a reduction's input lies at the sum of these two.
struct ReductionViews {
  ReductionViews(mlir::Value input, llvm::ArrayRef<int64_t> dims);
  /// Of a `ttir.reduce` or a `ttir::ReductionOp`.
  explicit ReductionViews(mlir::Operation *op);

  View kept;
  View folded;
};

/// The row-major strides of a tensor.
llvm::SmallVector<int64_t> stridesOf(mlir::Value tensor);

} // namespace tenon::cpu
