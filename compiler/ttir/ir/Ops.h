// The TTIR dialect. Elementwise ops are reached through the ElementwiseOp interface.
#pragma once

#include "compiler/support/Elementwise.h"
#include "compiler/support/Types.h"

#include "mlir/Bytecode/BytecodeOpInterface.h"
#include "mlir/IR/Builders.h"
#include "mlir/IR/OpImplementation.h"
#include "mlir/Interfaces/SideEffectInterfaces.h"

namespace tenon::ttir {

class Builder;

/// Of an op that the constant folder is to leave as it is, with all that follows from it.
inline constexpr llvm::StringLiteral keepAttr = "ttir.keep";

/// Of the op that scales quantized weights: a product with them may round its rows to bytes.
inline constexpr llvm::StringLiteral roundsRowsAttr = "ttir.rounds_rows";

bool isStorableTensor(mlir::Type type);
bool isInts(mlir::Attribute attribute);
Dims toInts(mlir::Attribute attribute);
bool isSizes(mlir::Attribute attribute);
Shape toSizes(mlir::Attribute attribute);

/// The dimensions that `dims` names, ascending; all of them if it is null.
Dims reducedDims(mlir::Value input, mlir::Attribute dims);

/// Repeats a short spelling: a stride of `2` is `2, 2`, and a padding of `1, 3` is `1, 3, 1, 3`.
Dims repeatInts(llvm::ArrayRef<int64_t> values, size_t count);

/// The bits of the value that a reduction with this combiner starts from. A sum starts from +0.
llvm::APInt identityBits(EltwiseOpType combiner, mlir::Type element);

/// The value of a tensor that is one constant, perhaps reshaped or broadcast; otherwise null.
mlir::ElementsAttr splatValue(mlir::Value tensor);

/// Whether a result's shape or an attribute of `op` is symbolic.
bool dependsOnSymbols(mlir::Operation *op);

/// Whether `op` lies in the body of a reduce, scatter_slices or sort.
bool inScalarBody(mlir::Operation *op);

} // namespace tenon::ttir

#include "compiler/ttir/ir/Dialect.h.inc"
#include "compiler/ttir/ir/Interfaces.h.inc"

#define GET_OP_CLASSES
#include "compiler/ttir/ir/Ops.h.inc"
