// Cuts a function whose sizes depend on values into stages, in each of which all sizes are known
// from the start. An op goes into the first stage that has its operands and its sizes:
//
//   mask = x > 0           stage 0
//   n = sum(mask)          stage 0, which gives `n` as a size and `mask` as a tensor
//   y = zeros(n) ...       stage 1
//
// Each stage takes the model's inputs and then all that the earlier ones have given. It takes a
// size as a tensor of that many rows and no columns, so that to the back end it is one more `?`.
#pragma once

#include "compiler/support/sizes/Symbols.h"

#include "mlir/Dialect/Func/IR/FuncOps.h"

namespace tenon {

struct Stage {
  mlir::OwningOpRef<mlir::ModuleOp> module;
  std::vector<OpenDimension> dimensions;
  /// How many of its first results are computed sizes.
  uint32_t sizeCount = 0;
};

bool computesSizes(mlir::func::FuncOp entry);

mlir::FailureOr<std::vector<Stage>> splitIntoStages(mlir::func::FuncOp entry);

} // namespace tenon
