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

} // namespace tenon::ttir
