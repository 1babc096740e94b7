// What each elementwise op does to a vector of elements. Every emitter builds its ops from here.
#pragma once

#include "compiler/codegen/Code.h"
#include "compiler/support/Elementwise.h"

namespace tenon::cpu {

/// How a kernel holds an element: f32 and f64 as they are, any other type as an integer of its
/// bits.
mlir::Type registerType(mlir::Type element);

/// Sums and products of a float narrower than f32 accumulate in f32.
mlir::Type accumulatorType(mlir::Type element);

/// False for the special and complex functions that only the library has.
bool hasScalarBody(ElementwiseOp op);

/// Operands are of type `element`.
Expr scalarBody(EltwiseOpType kind, mlir::Type element, llvm::ArrayRef<Expr> operands);
Expr scalarBody(ElementwiseOp op, llvm::ArrayRef<Expr> operands);

/// `lhs * rhs + sum`, as one step of a sum of `terms`. It is fused where that is faster.
Expr multiplyAdd(mlir::Type element, Expr lhs, Expr rhs, Expr sum, int64_t terms);

/// Adds to each lane of `sum` the products of four unsigned and four signed bytes, or of two pairs
/// of i16 or bf16. The target must have the instruction.
Expr addNarrowProducts(Expr sum, Expr lhs, Expr rhs);

/// The same for pairs of bf16, by instructions that keep subnormals.
Expr addPairsInF32(Expr sum, Expr lhs, Expr rhs);

/// Roughly the number of instructions in the body of `op`.
int bodyCost(ElementwiseOp op);

} // namespace tenon::cpu
