// The scalar body of an elementwise op: what it does to one element, or to each lane of a vector.
// Every target builds its elementwise ops from here.
#pragma once

#include "compiler/codegen/Convert.h"
#include "compiler/support/Elementwise.h"

namespace tenon::codegen {

/// False for the special and complex functions that only the host library has.
bool hasScalarBody(ElementwiseOp op);

/// The operands and the result are held as their `registerType`.
Expr scalarBody(ElementwiseOp op, llvm::ArrayRef<Expr> operands);
/// For an op that has no attributes and is no cast. The operands are of type `element`.
Expr scalarBody(EltwiseOpType kind, mlir::Type element, llvm::ArrayRef<Expr> operands);

/// Applies the region of a reduce, scatter or sort, and gives what it yields. `captured` gives the
/// value of a tensor that the region uses and does not compute.
Exprs applyRegion(mlir::Region &region, llvm::ArrayRef<Expr> arguments,
                  llvm::function_ref<Expr(mlir::Value)> captured);

/// Roughly the number of instructions in the body of `op`.
int bodyCost(ElementwiseOp op);

/// The function of C's math library that the body needs for floats; empty if it needs none.
llvm::StringRef libmFunctionOf(EltwiseOpType kind);

} // namespace tenon::codegen
