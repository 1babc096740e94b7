// The rules of `--canonicalize`. None changes a bit of any result, NaN payloads aside.
//
// A rule builds and returns what replaces `op`, or builds nothing and returns null. Broadcasts and
// permutes only ever move towards their users, where they meet and cancel, so rewriting ends.
#pragma once

#include "compiler/ttir/build/Builder.h"

namespace tenon::ttir {

/// Whether it is the permute from [N, spatial..., C] to [N, C, spatial...], as after a convolution.
bool movesChannelsFirst(Ints permutation);

mlir::Value simplifyView(Builder &b, mlir::Operation *op);
mlir::Value simplifyElementwise(Builder &b, ElementwiseOp op);
/// For an op with an empty operand or result; the values replace all of its results.
Builder::Values simplifyEmpty(Builder &b, mlir::Operation *op);

} // namespace tenon::ttir
