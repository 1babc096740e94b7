// Loads and stores of vectors, as narrow as their index allows: one element, a run, or a gather.
#pragma once

#include "compiler/targets/cpu/emit/Codegen.h"

namespace tenon::cpu {

inline constexpr int64_t cacheLineBytes = 64;

/// How many bytes ahead to ask for memory that is read once, in order. It is one page, at whose end
/// the CPU's own prefetcher stops.
inline constexpr int64_t streamingLead = 4096;

/// Elements in memory: all of a tensor, or a range of it.
struct Buffer {
  /// Lanes that lie outside a buffer of known `size` are not read, and hold any value.
  Expr load(Indexer &indexer, const Index &at, Lanes lanes) const;
  /// The lanes must be adjacent.
  void store(Indexer &indexer, const Index &at, Lanes lanes, Expr value) const;
  /// Asks for the cache line that lies `bytes` after an element; that need not exist.
  void prefetch(Indexer &indexer, const Index &at, const Index &bytes) const;

  Expr pointer;
  mlir::Type element;
  std::optional<Size> size = {};
  /// The index of the element at `pointer`.
  Index first = 0;
  /// The kernel does not write it, so its loads may move out of any loop.
  bool isConstant = false;
};

/// A thread's private memory, handed out from the front.
struct Scratch {
  Buffer take(mlir::Type element, Size count);

  Expr pointer;
  Size usedBytes = 0;
};

/// The address `index` steps of type `unit` after `pointer`.
Expr advance(Expr pointer, mlir::Type unit, Expr index);

} // namespace tenon::cpu
