// Where an op finds its operands' elements, for the ops that read them at regular steps.
#pragma once

#include "compiler/codegen/Index.h"
#include "compiler/support/sizes/Shape.h"

namespace tenon::codegen {

/// Sizes, strides and an offset, as a NumPy array has. They map a flat position in an op's result
/// to a flat position in its operand:
///
///     result                        sizes   strides   offset   position 4 is   and reads
///     2 x 3, transposed             3, 2    1, 3      0        (2, 0)          2
///     3 elements, broadcast twice   2, 3    0, 1      0        (1, 1)          1
///     8 elements, in windows of 3   6, 3    1, 1      0        (1, 1)          2
///     5 elements, reversed          5       -1        4        (4)             0
///     x[1:, ::2] of 4 x 6           3, 3    6, 2      6        (1, 1)          14
///
/// A chain of such ops is one `apply` after another, and copies nothing.
struct View {
  struct Dim {
    Size size;
    Size stride;
  };

  View() = default;
  /// Drops dimensions of size 1 and merges those that continue one another, since each further
  /// dimension may cost a division. The last row above becomes one of size 9 and stride 2.
  View(const Shape &sizes, const Shape &strides, Size offset = 0);

  /// Divides `index` into its coordinates, and sums those times the strides. The transpose above
  /// turns `2 * i + j`, with `j < 2`, into `i + 3 * j`, and writes no code to do so.
  Index apply(Indexer &indexer, Index index, Lanes lanes = 1) const;
  /// The number of elements in the result.
  Size size() const;

  llvm::SmallVector<Dim> dims;
  Size offset = 0;
};

/// How its op reads `operand`. Empty unless that is an elementwise op or one like those above.
std::optional<View> viewOf(mlir::OpOperand &operand);

/// Step `s` towards result `r` of a reduction reads its input at `kept(r) + reduced(s)`. Over the
/// middle dimension of 2 x 3 x 4, `kept` has the sizes 2, 4 and the strides 12, 1, and `reduced`
/// has the size 3 and the stride 4.
struct ReductionViews {
  ReductionViews(mlir::Value input, llvm::ArrayRef<int64_t> dims);
  /// Of a `ttir.reduce` or a `ttir::ReductionOp`.
  explicit ReductionViews(mlir::Operation *op);

  View kept;
  View reduced;
};

/// The row-major strides of a tensor.
Shape stridesOf(mlir::Value tensor);

} // namespace tenon::codegen
