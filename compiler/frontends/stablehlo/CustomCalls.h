// The custom calls that are converted outside CustomCallOps.cpp, which has the table of targets.
// Nothing has checked a call's operands or options, so each of these does that first.
#pragma once

#include "compiler/frontends/stablehlo/CustomCallOps.h"

namespace tenon::stablehlo {

/// Marks a call whose last operands are the shapes of its results.
inline constexpr llvm::StringLiteral resultShapesAttr = "indices_of_shape_operands";
Lowered lowerWithResultShapes(Lowering &b, CustomCallOp op);
Lowered lowerDynamicTopK(Lowering &b, CustomCallOp op);
Lowered lowerDynamicRngBits(Lowering &b, CustomCallOp op);
Lowered lowerDynamicReduceWindow(Lowering &b, CustomCallOp op);
Lowered lowerLinearAlgebra(Lowering &b, CustomCallOp op);

} // namespace tenon::stablehlo
