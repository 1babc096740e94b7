// The emitter of nests without an anchor: chains of pointwise ops and views.
#include "compiler/targets/cpu/emit/LoopEmitter.h"

using namespace mlir;

namespace tenon::cpu {

void emitMap(LoopEmitter &loops) {
  Axes axes = {loops.size};
  splitAxes(loops.elements, axes, [&](ElementEmitter &draft, ArrayRef<Index> at) {
    draft.get(loops.nest.result(), loops.first + at[0], /*lanes=*/1);
  });

  // An input of several times the core's cache cannot still be there.
  int64_t streamingBytes = 4 * loops.target.cacheBytes;
  auto streams = llvm::filter_to_vector(loops.nest.inputs, [&](Value input) {
    return sizeOf(input) == loops.size && possibly(bytesOf(input) > streamingBytes);
  });

  Tiling tiling{.width = loops.lanes * loops.interleaving(), .start = loops.first};
  loops.forEachTileOfVectors(axes, tiling, [&](ArrayRef<VectorSpan> spans) {
    for (Value input : streams)
      loops.elements.prefetch(input, spans.front().at, streamingLead);
    Size count = (spans.size() - 1) * loops.lanes + spans.back().lanes.count;
    loops.storeRootRange(spans.front().start(), count);
  });
}

} // namespace tenon::cpu
