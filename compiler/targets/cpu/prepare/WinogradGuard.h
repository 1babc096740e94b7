// Says where Winograd's convolution would change more than rounding.
//
// The transforms mix all pixels of a tile and all taps of a filter. So each result carries the
// rounding errors of the tile's largest terms, and any NaN among them, even if its own window holds
// none of those. That is harmless while its own terms are not much smaller. The weights' part in
// this is tested when a model is compiled, and the image's part as it runs.
#pragma once

#include "compiler/ttir/build/Builder.h"

namespace tenon::cpu {

/// What a layer's weights ask of its image.
struct Tolerance {
  /// How much each input channel counts in the results, as 1 does on average.
  llvm::SmallVector<float> channelWeights;
  /// How many times louder than its quietest window a tile's loudest pixel may be.
  double mostContrast;
};

/// Empty if the weights, which are a constant, are too sparse, uneven or extreme for Winograd.
std::optional<Tolerance> toleranceOf(ttir::Conv2dOp op);

/// A bool for each tile: whether it must be computed directly.
mlir::Value findUnevenTiles(ttir::Builder &b, ttir::Conv2dOp op, int64_t tile,
                            const Tolerance &tolerance);

} // namespace tenon::cpu
