// Stores the weights of products and of embedding tables as `--weight-type` says, and keeps those
// narrow that arrive so.
#pragma once

#include "compiler/targets/cpu/Target.h"
#include "compiler/targets/cpu/prepare/Quantizer.h"
#include "compiler/ttir/build/Builder.h"

#include "mlir/IR/BuiltinOps.h"

namespace tenon::cpu {

class NarrowWeights {
public:
  NarrowWeights(mlir::ModuleOp module, const Target &target);

  /// `weights`, [B, K, N], as a `ttir.unpack_weights`; null if they are not to be integers.
  mlir::Value asIntegers(ttir::Builder &b, mlir::Value weights, bool isTable);
  /// `weights` in bf16 if that is the weight type, and otherwise as they are.
  mlir::Value asBf16(ttir::Builder &b, mlir::Value weights);

  /// Replaces a product with unpacked weights by one of integers, if the options and the CPU allow.
  bool multiplyAsIntegers(ttir::Builder &b, ttir::DotGeneralOp op) const;

  /// Fails if weights were refused. Says why the option had no effect, or none on weights that a
  /// user would expect it to narrow.
  mlir::LogicalResult finish() const;

private:
  int64_t bitsFor(const Matrices &weights, bool isTable) const;
  std::optional<GroupedWeights> group(const Matrices &weights, bool isTable);

  mlir::ModuleOp module;
  const Target &target;
  /// The rows and columns of the largest table, which is taken for a vocabulary's.
  int64_t words = 0, features = 0;
  /// By source, B, K, transposition and use as a table, since layers may share weights.
  std::map<std::tuple<void *, int64_t, int64_t, bool, bool>, std::optional<GroupedWeights>> known;
  bool isAnyNarrow = false, hasFailed = false;
};

} // namespace tenon::cpu
