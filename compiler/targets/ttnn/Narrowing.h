// TT-NN has no type of 64 bits. These do without one where that changes no value.
#pragma once

#include "compiler/ttir/build/Builder.h"

#include "mlir/IR/BuiltinOps.h"

namespace tenon::ttnn {

/// The same index as an i32, if it comes from one.
ttir::Tensor narrowIndex(ttir::Tensor index);

/// Compares a tensor with a number before the tensor is widened, as in `f64(x) == -inf`.
void narrowComparisons(mlir::ModuleOp module);

} // namespace tenon::ttnn
