// `shard_map` as GSPMD, the partitioner before Shardy, has it: custom calls that cut each operand
// and join each result, as an attribute `mhlo.sharding` says.
#pragma once

#include "compiler/frontends/stablehlo/CustomCallOps.h"

namespace tenon::stablehlo {

/// How a tensor is cut into tiles, and which device has each.
struct Tiling {
  /// That of such a call, once `moveShardingsToCuts` has run. Empty after an error.
  static std::optional<Tiling> of(CustomCallOp op);

  /// The number of tiles along each dimension, and perhaps then of the copies of each tile.
  /// Empty if every device has the whole.
  Dims counts;
  /// In the row-major order of those.
  Dims devices;
  bool hasCopies = false;
};

bool cutsOrJoinsShards(mlir::Operation *op);
/// Whether it is one of those, or the call that annotates their operand.
bool belongsToShardMap(mlir::Operation *op);

/// A cut's sharding is on the call before it, which the conversion will have dropped.
void moveShardingsToCuts(mlir::ModuleOp module);

Lowered lowerCutOrJoin(Lowering &b, CustomCallOp op);

} // namespace tenon::stablehlo
