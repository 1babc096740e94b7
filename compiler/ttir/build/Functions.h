// Elementwise functions that are formulas, and not rows of format/elementwise.toml.
#pragma once

#include "compiler/ttir/build/Builder.h"

namespace tenon::ttir {

/// A real number is its own.
Tensor conjugate(Tensor z);

/// True for -0 too.
Tensor signBit(Tensor x);
Tensor copySign(Tensor magnitude, Tensor sign);
/// The neighbour of `from` in the direction of `to`.
Tensor nextAfter(Tensor from, Tensor to);

Tensor erfInverse(Tensor input);

/// `x` times the normal distribution's function, and Hendrycks and Gimpel's approximation of that.
Tensor gelu(Tensor x);
Tensor geluByTanh(Tensor x);

/// 64 random bits for each element: the output of SplitMix64 (Steele, Lea and Flood, 2014) at that
/// position. Each `stream` of one seed begins at a random place in the generator's period. Both are
/// ui64.
Tensor randomBits(Tensor seed, Tensor stream, const Shape &shape);

} // namespace tenon::ttir
