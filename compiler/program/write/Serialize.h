// From the program dialect to the bytes of a .tenon file.
#pragma once

#include "base/Buffer.h"
#include "compiler/support/Places.h"

#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/Pass/Pass.h"

namespace tenon {

/// Consumes `entry`: the memory plan adds copies to it, and its resources move into the image.
/// The same function always gives the same bytes. Throws a `base::Error` if memory runs out.
mlir::FailureOr<base::Buffer> serialize(mlir::func::FuncOp entry);

struct StageImage {
  base::Buffer image;
  /// How many of its first results are computed sizes.
  uint32_t sizeCount;
};

/// One file of the programs that run one after another. It releases their images.
base::Buffer serializeStages(std::span<StageImage> stages);

/// Shows the memory plan of each function: its copies, and in `place` where each result lies.
std::unique_ptr<mlir::Pass> createShowPlanPass();

} // namespace tenon
