// StableHLO's grid of processes. Replica `r` of partition `p` is rank `r * partitions + p`.
#pragma once

#include "compiler/ttir/build/Collectives.h"

#include "mlir/IR/BuiltinOps.h"

namespace tenon::stablehlo {

struct Grid {
  /// From the module's attributes, meshes and `run_parallel`; or else the least that its groups
  /// need. Empty after an error.
  static std::optional<Grid> of(mlir::ModuleOp module);

  int64_t ranks() const { return replicas * partitions; }
  /// The ranks that a collective joins. Empty after an error.
  std::optional<ttir::Groups> groupsOf(mlir::Operation *collective) const;

  int64_t replicas = 1, partitions = 1;
};

} // namespace tenon::stablehlo
