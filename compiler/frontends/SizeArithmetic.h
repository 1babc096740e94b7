// Models compute their shapes as small tensors of integers. This reads those as formulas.
#pragma once

#include "compiler/support/sizes/Shape.h"

#include "mlir/IR/BuiltinAttributeInterfaces.h"
#include "mlir/IR/Value.h"

namespace tenon {

/// The value of a TTIR tensor that depends on constants alone; otherwise null.
using Evaluator = std::function<mlir::ElementsAttr(mlir::Value)>;

/// The elements of a TTIR tensor of integers or bools, if they follow from constants and from the
/// sizes of the inputs. A call in which a step on the way would overflow its type is refused.
std::optional<Shape> evaluateSizes(mlir::Value tensor, const Evaluator &evaluateConstant);

} // namespace tenon
