// The block of a matrix product that stays in registers.
#pragma once

#include "compiler/cpu/Target.h"
#include "compiler/ttir/Ops.h"

namespace tenon::cpu {

struct Tile {
  /// The quickest for a batched matmul. Weights are packed in panels of its width.
  Tile(ttir::DotGeneralOp op, const Target &target);

  int lanes;
  int64_t rows = 1;
  int64_t width = 1;
};

} // namespace tenon::cpu
