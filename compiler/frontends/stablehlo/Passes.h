// The StableHLO front end: its dialects, and their conversion to TTIR.
#pragma once

#include "compiler/frontends/SizeArithmetic.h"
#include "compiler/ttir/build/Builder.h"

#include "mlir/IR/BuiltinAttributeInterfaces.h"
#include "mlir/IR/DialectRegistry.h"
#include "mlir/Pass/PassManager.h"

namespace tenon::stablehlo {

/// StableHLO, and the dialects that come with it in what JAX writes.
void registerDialects(mlir::DialectRegistry &registry);

/// For a front end that borrows this conversion: builds an op that is not StableHLO's, as
/// `Inliner::lower` does. Empty if it does not know the op either.
using LowerForeign = std::optional<ttir::Lowered> (*)(mlir::Operation *);

/// `--stablehlo-to-ttir-pipeline`. Converts each public function, with its calls inlined, and drops
/// the private ones. Tuples become their elements and tokens vanish.
///
/// Arguments must have known shapes; every `?` inside a function follows from them. A shape that
/// the program computes, rather than writes as a constant, needs `evaluate`.
void addToTTIRPasses(mlir::OpPassManager &passes, const Evaluator &evaluate = {},
                     LowerForeign lowerForeign = nullptr);

/// Makes a function take and give this rank's shards, wherever a tensor goes straight into or comes
/// straight from a `shard_map`. False if none does.
bool useLocalShards(mlir::Operation *function, const llvm::BitVector &staysWhole);

} // namespace tenon::stablehlo
