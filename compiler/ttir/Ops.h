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

bool isStorableTensor(mlir::Type type);
bool isInts(mlir::Attribute attribute);
Shape toInts(mlir::Attribute attribute);

/// The dimensions that `dims` names, ascending; all of them if it is null.
Shape reducedDims(mlir::Value input, mlir::Attribute dims);

/// The bits of the value that leaves every element unchanged under a reduction's combiner.
llvm::APInt identityBits(EltwiseOpType combiner, mlir::Type element);

/// The value of a tensor that is one constant, perhaps reshaped or broadcast; otherwise null.
mlir::ElementsAttr splatValue(mlir::Value tensor);

} // namespace tenon::ttir

#include "compiler/ttir/Dialect.h.inc"
#include "compiler/ttir/Interfaces.h.inc"

#define GET_OP_CLASSES
#include "compiler/ttir/Ops.h.inc"
