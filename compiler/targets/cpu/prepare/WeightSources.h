// Where the weights of a product come from. Models transpose, widen and dequantize constants on the
// way to a product. Folding that would copy them, and make narrow ones wide, so it is left for the
// layout pass, which reads them through these.
#pragma once

#include "compiler/ttir/ir/Ops.h"

namespace tenon::cpu {

/// The right side of a batched matmul, [B, K, N], as the elements of `source` in their order.
struct Matrices {
  /// Looks through reshapes and one transposition.
  static Matrices under(mlir::Value rhs);

  /// The position of an element in `source`.
  int64_t positionOf(int64_t batch, int64_t step, int64_t column) const {
    return batch * k * n + (isTransposed ? column * k + step : step * n + column);
  }

  mlir::Value source;
  int64_t batches, k, n;
  /// Whether `source` is [B, N, K].
  bool isTransposed;
};

/// `(codes - zeros) * scales`, as a model that arrives quantized has it.
struct Dequantization {
  static std::optional<Dequantization> of(mlir::Value weights);

  /// How many weights along K, with their padding, share each scale and zero. It is 0 unless those
  /// are whole groups.
  int64_t spanIn(const Matrices &weights) const;

  /// Integers of at most 8 bits, in the order of the weights. They are a constant once folded.
  mlir::Value codes;
  /// The operands that broadcast them to the weights' shape. Each is null if the formula lacks it.
  mlir::OpOperand *zeros = nullptr, *scales = nullptr;
  /// Those on the way from the codes to the weights.
  llvm::SmallVector<mlir::Operation *> ops;
};

/// Whether `op` takes whole rows of a constant matrix of floats, as an embedding does. Rows that
/// are then broadcast, over heads or a batch, are rather a rotary table's or a mask's.
bool looksUpRows(ttir::GatherSlicesOp op);

} // namespace tenon::cpu
