// What a model's shardings ask for.
#pragma once

#include "compiler/frontends/stablehlo/ShardingOps.h"

namespace tenon::sdy {

/// Null unless the sharding holds a mesh, or names one that is visible from `op`.
MeshAttr meshOf(ShardingAttr sharding, mlir::Operation *op);
/// The same for a mesh or its name.
MeshAttr meshNamed(mlir::Attribute name, mlir::Operation *op);
/// The groups of devices that differ only along `axes`.
ttir::Groups devicesAlong(MeshAttr mesh, ttir::Ints axes);
/// Cuts `tensor` along `dim` to this rank's shard, or joins the shards. Null after an error at
/// `op`.
mlir::Value cutOrJoin(stablehlo::Lowering &b, mlir::Operation *op, mlir::Value tensor, int64_t dim,
                      const ttir::Groups &devices, bool joins);
/// Of its mesh. Empty after an error.
std::optional<int64_t> deviceCount(ManualComputationOp op);

/// `isPartitioned` says whether the model has any op that only a program for one shard would.
mlir::LogicalResult refuseAutomaticPartitioning(mlir::ModuleOp module, bool isPartitioned);

} // namespace tenon::sdy
