// The block of a matmul's result that stays in registers while K is run through. It is what BLIS
// calls the micro-kernel's MR x NR.
//
// One step along K loads `vectors` vectors of the right side, broadcasts `rows` scalars of the
// left, and multiplies each with each. So a larger tile does more arithmetic for each load, until
// the registers run out. The planner tries every size that fits, and takes the one that a small
// model of the CPU finds quickest for the whole matrix, with the smaller tiles at its edges.
//
// For a result of 48 x 96 in f32, on AVX2's 16 registers of 8 lanes, the tallest that fit are:
//
//     rows x vectors   registers   cycles a step   tiles   cycles in all, for each step
//     8 x 1            11          5.5             72      396
//     6 x 2            16          7.5             48      360, the least
//     3 x 3            14          5.85            64      374.4
//     2 x 4            14          5.5             72      396
//
// Weights are packed in panels as wide as the best tile for many rows, whatever rows the matmul
// has, so that all matmuls with one weight share it. Few rows then leave registers idle, and their
// tile takes two panels at once: here 1 x 4 for one row, over panels of 2 vectors.
//
// The model is the same for every CPU and element type. It knows nothing of caches, of conversions,
// or of the registers that an epilogue needs. Lanes run only along N, so a result with fewer
// columns than lanes wastes the rest.
#pragma once

#include "compiler/targets/cpu/Target.h"
#include "compiler/ttir/ir/Ops.h"

namespace tenon::cpu {

/// Tiles of two rows cover any few with at most one row to spare.
inline constexpr int64_t fewRows = 2;

struct RegisterTile {
  int64_t rows;
  /// In elements, and a multiple of `lanes`.
  int64_t width;
  /// Of the packed panels under it, or else `width`.
  int64_t panelWidth;
  int lanes;
};

/// The width of the panels in which a batched matmul's weights are packed.
int64_t panelWidthOf(ttir::DotGeneralOp op, const Target &target);

/// The quickest tile for `rows` rows, which may be only a part of the matmul's.
RegisterTile chooseRegisterTile(ttir::DotGeneralOp op, const Target &target, int64_t rows);

/// For a symbolic number of rows: the tiles for many, for a few and for one, tallest first. Each
/// call takes the tallest that its rows fill.
llvm::SmallVector<RegisterTile> chooseRegisterTiles(ttir::DotGeneralOp op, const Target &target);

} // namespace tenon::cpu
