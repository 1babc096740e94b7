// What the emitters need to know about the CPU that they write for.
#pragma once

#include "compiler/support/Options.h"

#include "mlir/IR/Location.h"
#include "llvm/Target/TargetMachine.h"

namespace tenon::cpu {

struct Target {
  /// Reports a bad option at `location`.
  static mlir::FailureOr<Target> named(const Options &options, mlir::Location location);

  /// Narrow elements mostly widen to 32 bits on the way, so they get no more lanes than those.
  int lanes(int elementBits) const { return std::max(1, vectorBits / std::max(32, elementBits)); }
  bool has(llvm::StringRef feature) const { return llvm::is_contained(features, feature); }
  /// Whether it has instructions that sum products of bytes or of i16.
  bool hasNarrowProducts() const { return has("avx512vnni") || has("avxvnni"); }
  /// Whether it multiplies bytes at least as quickly as floats.
  bool hasByteProducts() const { return has("avx2") || has("dotprod"); }

  /// As LLVM knows the CPU.
  std::string name;
  // The options that change kernels.
  std::string weightType;
  bool isExact = false;

  std::shared_ptr<llvm::TargetMachine> machine;
  llvm::SmallVector<llvm::StringRef> features;
  int vectorBits = 128;
  int vectorRegisters = 16;
  /// A core's own cache: the least that CPUs with these vectors have.
  int64_t cacheBytes = 256 << 10;
};

} // namespace tenon::cpu
