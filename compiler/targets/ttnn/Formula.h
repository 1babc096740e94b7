// Reads the formula that gives a tensor, however a framework has grouped and rounded its steps.
#pragma once

#include "compiler/ttir/build/Builder.h"

namespace tenon::ttnn {

using ttir::Kind;

/// Whether the elements are f32 or bf16, the floats that TT-NN has.
bool hasDeviceFloats(mlir::Value tensor);

/// Looks through casts between those.
mlir::Value skipCasts(mlir::Value tensor);

/// `x`, or `x` as bf16 if the steps to `result` round it so. Skipping casts has then lost that.
mlir::Value asReadBy(mlir::Value x, mlir::Value result);

/// The op of this kind that gives `tensor`, casts aside. Null if there is none, or no tensor.
mlir::Operation *producer(mlir::Value tensor, Kind kind);
/// The operand of such an op, or null.
mlir::Value argumentOf(mlir::Value tensor, Kind kind);

/// The one value of all elements, if they are a constant float.
std::optional<double> numberOf(mlir::Value tensor);

/// The two orders of the operands of the op that `producer` finds; empty if it finds none.
llvm::SmallVector<std::pair<mlir::Value, mlir::Value>, 2> eitherOrder(mlir::Value tensor,
                                                                      Kind kind);
/// `x`, if `tensor` is this commutative op of `x` and `number`; else null.
mlir::Value besideNumber(mlir::Value tensor, Kind kind, double number);

/// `scale * factors... / divisors...`
struct Product {
  /// Takes apart products, quotients, negations and small powers, except for the tensor `whole`.
  explicit Product(mlir::Value tensor, mlir::Value whole = {});

  /// Takes out one such factor or divisor. False if there is none.
  bool removeFactor(mlir::Value factor);
  bool removeDivisor(mlir::Value divisor);
  /// Whether nothing is left but this scale, as the type of its constants has rounded it.
  bool isNumber(double wanted) const;

  double scale = 1;
  llvm::SmallVector<mlir::Value> factors, divisors;

private:
  void include(mlir::Value tensor, mlir::Value whole, int exponent, int depth);

  bool hasBf16Constant = false;
};

/// `x`, if `tensor` is `scale * x`; else null.
mlir::Value underScale(mlir::Value tensor, double scale);

/// Whether `operand` broadcasts to `matrix` with one element for each row, or for each column.
bool isPerRow(mlir::Value operand, mlir::Value matrix);
bool isPerColumn(mlir::Value operand, mlir::Value matrix);

/// Looks through casts and reshapes.
mlir::Value skipForm(mlir::Value tensor);
/// `x`, if `tensor` is the sum or maximum of each row of `x`, in any shape; else null.
mlir::Value underRowReduction(mlir::Value tensor, Kind combiner);

} // namespace tenon::ttnn
