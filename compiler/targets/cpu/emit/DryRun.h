// Two questions about the loops that an emitter might write. Each is answered by writing the loops'
// body for unknown counters, seeing what that took, and erasing it.
#pragma once

#include "compiler/targets/cpu/emit/ElementEmitter.h"

namespace tenon::cpu {

/// The extents of nested loops, outermost first, that together count one flat index. `{111}` is a
/// single loop, and `{3, 37}` counts the same positions as `37 * row + column`.
using Axes = Shape;

/// Asks for the elements that one iteration needs, given each flat index.
using LoopBody = llvm::function_ref<void(ElementEmitter &, llvm::ArrayRef<Index>)>;

/// Splits the axes of each flat index until no further split would spare a division. Adding a row
/// of 37 to 3 x 37 takes the index modulo 37, so `{111}` becomes `{3, 37}`.
void splitAxes(ElementEmitter &elements, llvm::MutableArrayRef<Axes> indices, LoopBody body);

/// How many loads are gathers if `lanes` run along the last axis of `indices[vectorized]`.
int countGathers(ElementEmitter &elements, llvm::ArrayRef<Axes> indices, size_t vectorized,
                 int lanes, LoopBody body);

} // namespace tenon::cpu
