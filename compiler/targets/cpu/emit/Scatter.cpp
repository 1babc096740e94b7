// The emitter of `ttir.scatter_slices`. It updates its results in place and in order, as one task.
#include "compiler/codegen/View.h"
#include "compiler/targets/cpu/emit/LoopEmitter.h"

using namespace mlir;

namespace tenon::cpu {

void emitScatter(Job &job) {
  Code &code = job.code;
  Elements &elements = job.elements;
  auto op = cast<ttir::ScatterSlicesOp>(job.nest.root);
  Value input = op.getInputs().front(), updates = op.getUpdates().front();
  ArrayRef<int64_t> shape = shapeOf(input), window = shapeOf(updates).take_back(shape.size());
  Shape dims = op.getDims(), strides = stridesOf(input);
  View windowView(window, strides);
  int64_t slices = sizeOf(updates) / windowView.size();

  auto combine = [&](const Index &target, const Index &source, int lanes) {
    Exprs arguments;
    for (const Buffer &result : job.results)
      arguments.push_back(result.load(elements.indexer, target, lanes));
    for (Value update : op.getUpdates())
      arguments.push_back(elements.get(update, source, lanes));
    for (auto [result, value] :
         llvm::zip(job.results, elements.run(op.getBody(), arguments, lanes)))
      result.store(elements.indexer, target, lanes, value);
  };

  // Lanes must be adjacent in the result.
  Axes axes = llvm::map_to_vector(windowView.dims, [](View::Dim dim) { return dim.size; });
  if (axes.empty() || windowView.dims.back().stride != 1)
    axes.push_back(1);

  job.forEachTile(slices, 1, {}, [&](const Index &slice, int64_t) {
    Index first = slice * windowView.size();
    Exprs starts;
    for (Value tensor : op.getStarts())
      starts.push_back(code.firstLane(elements.getPosition(tensor, slice, 1)));
    // Whether each position lies below its limit, and the place that they then name.
    auto locate = [&](function_ref<std::pair<Expr, int64_t>(Expr, int64_t)> positionAndLimit) {
      std::pair<Expr, Index> found = {code.constant(code.getBoolAttr(true)), 0};
      for (auto [start, dim] : llvm::zip(starts, dims)) {
        auto [position, limit] = positionAndLimit(start, dim);
        found = {found.first & position.below(limit),
                 found.second + Index(position, limit) * strides[dim]};
      }
      return found;
    };

    auto [fits, corner] = locate([&](Expr start, int64_t dim) {
      return std::pair(start, std::max<int64_t>(0, shape[dim] - window[dim] + 1));
    });
    auto whole = [&] {
      job.forEachPiece(axes, 1, job.lanes, 0, false, [&](ArrayRef<Piece> pieces) {
        auto &[at, lanes] = pieces.front();
        combine(corner + windowView.apply(elements.indexer, at, lanes), first + at, lanes);
      });
    };
    auto partly = [&] {
      if (llvm::all_of(dims, [&](int64_t dim) { return window[dim] == 1; }))
        return;
      job.forEachTile(windowView.size(), 1, {}, [&](const Index &at, int64_t) {
        Shape unindexed = strides;
        auto [isInside, place] = locate([&](Expr start, int64_t dim) {
          Shape along(shape.size(), 0);
          along[dim] = 1;
          unindexed[dim] = 0;
          Index step = View(window, along).apply(elements.indexer, at);
          return std::pair(start + elements.indexer.scalar(step), shape[dim]);
        });
        Index target = place + View(window, unindexed).apply(elements.indexer, at);
        code.when(isInside, [&] { combine(target, first + at, 1); });
      });
    };
    code.when(fits, whole, partly);
  });
}

} // namespace tenon::cpu
