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
  /// The width of the integers that it multiplies weights of so many bits as; 0 if floats are as
  /// quick. AVX2 adds two products of bytes in i16, which those of whole bytes would overflow.
  int factorBits(int64_t weightBits) const {
    if (hasNarrowProducts() || has("dotprod"))
      return 8;
    return has("avx2") ? 2 * weightBits : 0;
  }
  /// Two vectors of columns share each broadcast of a row's codes.
  int64_t quantizedPanelWidth() const { return int64_t{2} * lanes(32); }

  /// As LLVM knows the CPU.
  std::string name;
  // The options that change kernels.
  std::string weightType;
  bool isExact = false;

  std::shared_ptr<llvm::TargetMachine> machine;
  llvm::SmallVector<llvm::StringRef> features;
  int vectorBits = 128;
  int vectorRegisters = 16;
  /// A core's own cache: this machine's, or for a named CPU the least that its vectors come with.
  int64_t cacheBytes = 256 << 10;
};

} // namespace tenon::cpu
