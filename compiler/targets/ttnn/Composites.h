// Finds the functions that TT-NN has whole, such as a softmax, among their primitives. The
// primitives stay, as the body of a `program.composite`, and so the host's results do not change.
#pragma once

#include "compiler/targets/ttnn/Formula.h"
#include "format/program_generated.h"

#include "mlir/IR/BuiltinOps.h"

namespace tenon::ttnn {

/// The fields are those of `CompositeOp` in format/program.fbs.
struct Composite {
  fb::CompositeOpType type;
  llvm::SmallVector<mlir::Value> inputs;
  /// Of what the function gives, which has the elements of the matched tensor in their order.
  Shape shape;
  double number = 0;
  Dims transposed = {};
};

/// Each of these says which function gives `result`, if it knows. It builds what inputs it needs.
using Match = std::optional<Composite>;
Match matchActivation(ttir::Tensor result);
Match matchSoftmax(ttir::Tensor result);
Match matchNorm(ttir::Tensor result);
Match matchLinear(ttir::Tensor result);
Match matchAttention(ttir::Tensor result);
Match matchCacheUpdate(ttir::Tensor result);

/// What `matchSoftmax` takes the softmax of, or null.
mlir::Value underSoftmax(mlir::Value tensor);
/// `x`, if `tensor` is `exp(x - largest)` with a `largest` for each row; and that. Else null.
std::pair<mlir::Value, mlir::Value> underShiftedExp(mlir::Value tensor);

/// Products must be matmuls already.
void outlineComposites(mlir::ModuleOp module);
/// Lets the bias of each attention broadcast by itself, so that it is not stored for every head.
void narrowBiases(mlir::ModuleOp module);

} // namespace tenon::ttnn
