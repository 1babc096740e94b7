// What ONNX's own attention shares with that of ONNX Runtime.
#pragma once

#include "compiler/frontends/onnx/rules/Common.h"
#include "compiler/ttir/build/Attention.h"

namespace tenon::onnx {

/// Fills in the node's `scale` and `softcap`, and checks that the three fit together.
ttir::AttentionArguments attentionOf(const Node &node, Tensor query, Tensor key, Tensor value);

/// Hides more keys.
void hide(ttir::AttentionArguments &arguments, Tensor hidden);

/// `fresh` after the node's input `past`, if it has that.
Tensor afterPast(const Node &node, size_t past, Tensor fresh);

/// Turns pairs of the first elements of each head. `x` is [batch, heads, length, size], and the
/// others are [batch, length, pairs]. A pair is two neighbours, or else one from each half.
Tensor rotate(Tensor x, Tensor cosines, Tensor sines, bool pairsNeighbours);

/// The rows of a table of cosines or sines, for positions of [batch, length].
Tensor atPositions(Converter &b, Tensor table, Tensor positions);

} // namespace tenon::onnx
