// The block of a matrix product that stays in registers.
#pragma once

#include "compiler/targets/cpu/Target.h"
#include "compiler/ttir/ir/Ops.h"

namespace tenon::cpu {

struct Tile {
  /// The quickest for a batched matmul. Weights are packed in panels of its width.
  Tile(ttir::DotGeneralOp op, const Target &target);
  /// The quickest of that width, for a part of the rows.
  Tile(ttir::DotGeneralOp op, const Target &target, int64_t someRows);

  int lanes;
  int64_t rows = 1;
  int64_t width = 1;

private:
  void choose(int64_t m, int64_t n, int64_t fewestVectors, int64_t mostVectors, int registers);
};

} // namespace tenon::cpu
