// The ops that only the cpu target introduces and runs. KernelOps.td describes their operands.
#pragma once

#include "compiler/ttir/ir/Ops.h"

#define GET_OP_CLASSES
#include "compiler/ttir/ir/KernelOps.h.inc"

namespace tenon::ttir {

/// How many neighbours along K share a scale, among weights and among activations.
inline constexpr int64_t groupSize = 32;

/// A score or a bias at or below this masks its key. Models use minus infinity, or the least f32 or
/// bf16.
inline constexpr double maskedScore = -0x1.8p127;

/// Attention writes out the code for a whole head.
inline constexpr int64_t maxHeadSize = 512;

constexpr int64_t codesPerWord(int64_t bits) { return 32 / bits; }
/// What is added to a code to store it.
constexpr int64_t halfRange(int64_t bits) { return int64_t{1} << (bits - 1); }

} // namespace tenon::ttir
