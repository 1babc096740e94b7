#include "compiler/targets/cpu/emit/DryRun.h"

#include "mlir/Dialect/LLVMIR/LLVMDialect.h"

using namespace mlir;

namespace tenon::cpu {
namespace {

/// Stands for the counter of a loop of this extent.
Index unknownCounter(Code &code, Size extent) {
  return {LLVM::UndefOp::create(code, code.getI64Type()), extent};
}

/// The flat index of loops over `axes`, the last of which takes `lanes` positions at a step.
Index unknownIndex(Code &code, const Axes &axes, int lanes = 1) {
  Index flat;
  for (Size extent : axes.drop_back())
    flat = flat * extent + unknownCounter(code, extent);
  Index last = unknownCounter(code, axes.back() / lanes) * lanes + Index::lane(lanes);
  return flat * axes.back() + last;
}

/// One axis for each counter in `flat`, or two where `indexer` suggests that.
Axes suggestedAxes(const Indexer &indexer, const Index &flat) {
  Axes axes;
  for (const Index::Term &counter : flat.terms) {
    Size extent = counter.max + 1;
    if (Size inner = indexer.suggestedSplit(counter.variable); inner != 0)
      axes.append({extent / inner, inner});
    else
      axes.push_back(extent);
  }
  return axes;
}

} // namespace

void splitAxes(ElementEmitter &elements, MutableArrayRef<Axes> indices, LoopBody body) {
  bool hasSplit = true;
  while (hasSplit) {
    hasSplit = false;
    elements.dryRun([&](ElementEmitter &draft) {
      auto flats = llvm::map_to_vector(
          indices, [&](const Axes &axes) { return unknownIndex(draft.code, axes); });
      body(draft, flats);
      for (auto [axes, flat] : llvm::zip(indices, flats)) {
        // An index of a single position has no counter.
        if (flat.terms.empty())
          continue;
        axes = suggestedAxes(draft.indexer, flat);
        hasSplit |= axes.size() > flat.terms.size();
      }
    });
  }
}

int countGathers(ElementEmitter &elements, ArrayRef<Axes> indices, size_t vectorized, int lanes,
                 LoopBody body) {
  int count = 0;
  elements.dryRun([&](ElementEmitter &draft) {
    SmallVector<Index> flats;
    for (auto [number, axes] : llvm::enumerate(indices))
      flats.push_back(unknownIndex(draft.code, axes, number == vectorized ? lanes : 1));
    body(draft, flats);
    count = draft.gatherCount();
  });
  return count;
}

} // namespace tenon::cpu
