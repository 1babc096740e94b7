// What the emitters know of particular instructions. Every intrinsic of LLVM's is named here.
#pragma once

#include "compiler/targets/cpu/Target.h"
#include "compiler/targets/cpu/emit/Codegen.h"

namespace tenon::cpu {

/// What this CPU offers to the scalar bodies.
TargetOps targetOpsOf(const Target &target);

/// `lhs * rhs + sum`, as one step of a sum of `terms`. It is fused where that is faster.
Expr multiplyAdd(mlir::Type element, Expr lhs, Expr rhs, Expr sum, Size terms);

/// Adds to each 32-bit lane of `sum` the products of four unsigned and four signed bytes, or of two
/// pairs of i16 or bf16. The target must have the instruction. That for bf16 flushes subnormals.
Expr addNarrowProducts(const Target &target, Expr sum, Expr lhs, Expr rhs);

/// The same for pairs of bf16, by instructions that keep subnormals.
Expr addPairsInF32(Expr sum, Expr lhs, Expr rhs);

} // namespace tenon::cpu
