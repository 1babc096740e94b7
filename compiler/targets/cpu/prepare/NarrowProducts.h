// Prepares for the instructions that add several products of narrow elements to each 32-bit lane:
// VNNI's four bytes or two words, and AVX512-BF16's pairs. The elements of K that one lane takes at
// once are a group.
#pragma once

#include "compiler/targets/cpu/Target.h"
#include "compiler/ttir/build/Builder.h"

namespace tenon::cpu {

/// For a matmul with weights on the right; 1 if no such instruction suits it.
int64_t chooseGroupSize(ttir::DotGeneralOp op, const Target &target);

/// Pads K to whole groups whose elements are adjacent on the left, and makes its bytes unsigned.
void arrangeGroups(ttir::Builder &b, ttir::DotGeneralOp op, int64_t group);

/// Whether `op` multiplies widened unsigned bytes by small constants, as a depthwise layer does.
bool multipliesWords(ElementwiseOp op);

} // namespace tenon::cpu
