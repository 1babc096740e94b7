// The emitter of `ttir.scatter_slices`. It updates its results in place and in order, so only a
// single slice is shared among tasks. A slice that lies wholly inside the results goes in vectors,
// and any other one element at a time.
#include "compiler/codegen/View.h"
#include "compiler/targets/cpu/emit/LoopEmitter.h"
#include "compiler/targets/cpu/fuse/Cost.h"

using namespace mlir;

namespace tenon::cpu {
namespace {

class Scatter {
public:
  explicit Scatter(LoopEmitter &loops)
      : loops(loops), code(loops.code), elements(loops.elements), indexer(loops.indexer),
        op(cast<ttir::ScatterSlicesOp>(loops.nest.root)), dims(op.getDims()),
        shape(shapeOf(op.getResult(0))), strides(stridesOf(op.getResult(0))),
        sliceShape(shapeOf(op.getUpdates().front()).take_back(shape.size())),
        sliceView(sliceShape, strides) {}

  void emit() {
    Value updates = op.getUpdates().front();
    code.when(sizeOf(updates) > 0, [&] {
      code.assumeNotEmpty(updates);
      Size slices = shapeOf(updates).drop_back(shape.size()).product();
      loops.wantedTasks = slices == 1 ? taskCountFor(2 * cyclesToStore(updates)) : 1;
      loops.forEach(slices, [&](const Index &slice) { emitSlice(slice); });
    });
  }

private:
  /// A flat position in the results, which is valid only if it `isInside`.
  struct Destination {
    Expr isInside;
    Index at = 0;
  };

  /// Moves `destination` by `position` along `dim`, where it must lie in [0, limit).
  void move(Destination &destination, int64_t dim, Expr position, Size limit) {
    destination.isInside = destination.isInside & position.below(limit);
    destination.at = destination.at + Index(position, limit) * strides[dim];
  }

  void emitSlice(const Index &slice) {
    Exprs starts;
    for (Value tensor : op.getStarts())
      starts.push_back(code.firstLane(elements.getPosition(tensor, slice, /*lanes=*/1)));
    Destination corner{code.boolean(true)};
    for (auto [start, dim] : llvm::zip(starts, dims)) {
      Size startsThatFit = max(0, shape[dim] - sliceShape[dim] + 1);
      move(corner, dim, start, startsThatFit);
    }
    Index firstUpdate = slice * sliceView.size();
    auto inFirstTask = [&] {
      code.when(loops.task.eq(0), [&] { updateElementsInside(starts, firstUpdate); });
    };
    code.when(corner.isInside, [&] { updateWholeSlice(corner.at, firstUpdate); }, inFirstTask);
  }

  void updateWholeSlice(const Index &corner, const Index &firstUpdate) {
    // Lanes must be adjacent in the result.
    Axes axes = llvm::map_to_vector(sliceView.dims, [](View::Dim dim) { return dim.size; });
    if (axes.empty() || sliceView.dims.back().stride != 1)
      axes.push_back(1);
    Tiling tiling{.width = loops.lanes, .isParallel = loops.wantedTasks != 1};
    loops.forEachTileOfVectors(axes, tiling, [&](ArrayRef<VectorSpan> spans) {
      const VectorSpan &span = spans.front();
      Index offset = sliceView.apply(indexer, span.at, span.lanes);
      update(corner + offset, firstUpdate + span.at, span.lanes);
    });
  }

  void updateElementsInside(const Exprs &starts, const Index &firstUpdate) {
    // Such a slice is either inside or outside as a whole.
    if (llvm::all_of(dims, [&](int64_t dim) { return sliceShape[dim] == 1; }))
      return;
    Shape otherStrides = strides;
    for (int64_t dim : dims)
      otherStrides[dim] = 0;

    loops.forEach(sliceView.size(), [&](const Index &inSlice) {
      Destination destination{code.boolean(true)};
      for (auto [start, dim] : llvm::zip(starts, dims)) {
        Expr position = start + indexer.scalar(coordinateOf(inSlice, dim));
        move(destination, dim, position, shape[dim]);
      }
      Index alongOthers = View(sliceShape, otherStrides).apply(indexer, inSlice);
      code.when(destination.isInside,
                [&] { update(destination.at + alongOthers, firstUpdate + inSlice, /*lanes=*/1); });
    });
  }

  Index coordinateOf(const Index &inSlice, int64_t dim) {
    Shape onlyDim(shape.size(), 0);
    onlyDim[dim] = 1;
    return View(sliceShape, onlyDim).apply(indexer, inSlice);
  }

  /// Combines the updates at `source` into the results at `destination`.
  void update(const Index &destination, const Index &source, Lanes lanes) {
    Exprs arguments;
    for (const Buffer &result : loops.results)
      arguments.push_back(result.load(indexer, destination, lanes));
    for (Value updates : op.getUpdates())
      arguments.push_back(elements.get(updates, source, lanes));
    Exprs combined = elements.applyRegion(op.getBody(), arguments, lanes);
    for (auto [result, value] : llvm::zip(loops.results, combined))
      result.store(indexer, destination, lanes, value);
  }

  LoopEmitter &loops;
  Code &code;
  ElementEmitter &elements;
  Indexer &indexer;
  ttir::ScatterSlicesOp op;
  /// Those that have starts.
  Dims dims;
  /// Of the results.
  Shape shape, strides;
  Shape sliceShape;
  /// From a position in a slice to its distance from the slice's corner in the results.
  View sliceView;
};

} // namespace

void emitScatter(LoopEmitter &loops) { Scatter(loops).emit(); }

} // namespace tenon::cpu
