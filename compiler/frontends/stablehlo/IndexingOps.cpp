#include "compiler/frontends/stablehlo/IndexingOps.h"

using namespace mlir;

namespace tenon::stablehlo {
namespace {

/// How the indices of a gather or scatter place slices in its operand.
struct Indexing {
  Indexing(Value indices, GatherDimsAttr dims)
      : indices(indices), vectorDim(dims.getIndexVectorDim()), indexMap(dims.getStartIndexMap()),
        windowDims(dims.getOffsetDims()), collapsed(dims.getCollapsedSliceDims()),
        operandBatch(dims.getOperandBatchingDims()),
        indicesBatch(dims.getStartIndicesBatchingDims()) {}
  Indexing(Value indices, ScatterDimsAttr dims)
      : indices(indices), vectorDim(dims.getIndexVectorDim()),
        indexMap(dims.getScatterDimsToOperandDims()), windowDims(dims.getUpdateWindowDims()),
        collapsed(dims.getInsertedWindowDims()), operandBatch(dims.getInputBatchingDims()),
        indicesBatch(dims.getScatterIndicesBatchingDims()) {}

  int64_t vectorSize() const {
    return vectorDim < rankOf(indices) ? shapeOf(indices)[vectorDim].staticValue() : 1;
  }
  /// There is one slice for each element of this.
  Shape batchShape() const { return pick(shapeOf(indices), otherDims(rankOf(indices), vectorDim)); }
  /// The operand's dimensions in which a slice has size 1 and is not seen.
  Dims hiddenDims() const { return join({collapsed, operandBatch}); }
  /// The rank of all the slices together: the result of a gather, or the updates of a scatter.
  int64_t slicesRank() const { return batchShape().size() + windowDims.size(); }
  /// Their batch dimensions and then their window dimensions, which is TTIR's order.
  Dims slicesOrder() const { return join({otherDims(slicesRank(), windowDims), windowDims}); }
  /// The operand's dimensions that `starts` are for.
  Dims startDims() const { return join({indexMap, operandBatch}); }

  /// A batching dimension is one more start, which counts along the batch.
  Values starts(Lowering &b) const {
    Shape batch = batchShape();
    Values result;
    for (int64_t i = 0; i < vectorSize(); ++i) {
      Value start =
          vectorDim < rankOf(indices) ? b.sliceDim(indices, vectorDim, i, i + 1) : indices;
      result.push_back(b.reshape(start, batch));
    }
    for (int64_t dim : indicesBatch) {
      int64_t inBatch = dim > vectorDim ? dim - 1 : dim;
      result.push_back(b.iota(batch, inBatch, b.builder.getI64Type()));
    }
    return result;
  }

  /// Gather's constraints C13 to C17 are scatter's C14 to C18.
  bool checkBatching(Checker &c, const Shape &operand, int firstLabel) const {
    auto label = [&](int offset) { return "C" + std::to_string(firstLabel + offset); };
    StringRef what = "the indices' list of batching dimensions";
    return c.unique(label(0), what, indicesBatch) &&
           c.inRange(label(1), what, indicesBatch, rankOf(indices)) &&
           c.require(label(2), !llvm::is_contained(indicesBatch, vectorDim), what,
                     " must not hold index_vector_dim") &&
           c.count(label(3), what, indicesBatch, operandBatch.size()) &&
           c.equal(label(4), "the indices' batching shape", pick(shapeOf(indices), indicesBatch),
                   pick(operand, operandBatch));
  }

  Value indices;
  int64_t vectorDim;
  Ints indexMap, windowDims, collapsed, operandBatch, indicesBatch;
};

bool checkStarts(Checker &c, ValueRange starts, StringRef input, StringRef sameType) {
  return c.shape(input, "each start index", starts, {}) &&
         (starts.empty() || c.element(sameType, "each start index", starts, elementOf(starts[0])));
}

/// The dimensions in which a slice can move at all.
Dims movableDims(const Shape &shape, const Shape &sizes) {
  return llvm::filter_to_vector(otherDims(shape.size(), {}),
                                [&](int64_t dim) { return sizes[dim] != shape[dim]; });
}

} // namespace

bool GatherOp::check(Checker &c) {
  Indexing at(getStartIndices(), getDimensionNumbers());
  Shape shape = shapeOf(getOperand()), sizes = sizesOf(*this, "slice_sizes");
  int64_t rank = shape.size();
  auto areUnit = [&](StringRef label, StringRef what, Ints dims) {
    return c.within(label, what, pick(sizes, dims), Shape(dims.size(), 1));
  };
  return c.equal("C1", "the number of offset, collapsed and batching dimensions",
                 at.windowDims.size() + at.hiddenDims().size(), rank) &&
         c.inRange("C2", "index_vector_dim", at.vectorDim, rankOf(at.indices) + 1) &&
         c.count("C3", "start_index_map", at.indexMap, at.vectorSize()) &&
         c.unique("C4", "offset_dims", at.windowDims) &&
         c.sorted("C4", "offset_dims", at.windowDims) &&
         c.inRange("C5", "offset_dims", at.windowDims, at.slicesRank()) &&
         c.unique("C6", "collapsed_slice_dims with operand_batching_dims", at.hiddenDims()) &&
         c.sorted("C7", "collapsed_slice_dims", at.collapsed) &&
         c.inRange("C8", "collapsed_slice_dims", at.collapsed, rank) &&
         c.count("C20", "slice_sizes", sizes, rank) &&
         c.within("C21", "slice_sizes", sizes, shape) &&
         areUnit("C9", "the collapsed part of slice_sizes", at.collapsed) &&
         c.sorted("C10", "operand_batching_dims", at.operandBatch) &&
         c.inRange("C11", "operand_batching_dims", at.operandBatch, rank) &&
         areUnit("C12", "the batching part of slice_sizes", at.operandBatch) &&
         at.checkBatching(c, shape, 13) &&
         c.unique("C18", "start_index_map with operand_batching_dims", at.startDims()) &&
         c.inRange("C19", "start_index_map", at.indexMap, rank) &&
         c.shape("C22", "the result", getResult(),
                 pick(join({at.batchShape(), pick(sizes, otherDims(rank, at.hiddenDims()))}),
                      ascendingOrder(at.slicesOrder()))) &&
         c.element("C23", "the result", getResult(), elementOf(getOperand()));
}

Lowered GatherOp::lower(Lowering &b) {
  Indexing at(getStartIndices(), getDimensionNumbers());
  Value operand = getOperand();
  Shape sizes(sizesOf(*this, "slice_sizes"));
  Dims dims = at.startDims();
  Shape window = pick(sizes, otherDims(sizes.size(), at.hiddenDims()));
  Shape shape = join({at.batchShape(), window});
  for (int64_t dim : at.hiddenDims())
    sizes[dim] = 1;

  bool isEmpty = sizeOf(operand) == 0 || llvm::is_contained(shape, 0);
  if (!isEmpty)
    for (auto [size, whole] : llvm::zip(sizes, shapeOf(operand)))
      ttir::need(size <= whole, "something to gather from");
  Value slices;
  if (isEmpty)
    slices = b.zeros(shape, elementOf(operand));
  else if (dims.empty())
    slices = b.gatherSlices(operand, {}, {}, sizes).reshape(window).broadcastTo(shape);
  else if (dims == Dims{0} && sizes.size() == 2 && sizes == Shape{1, shapeOf(operand)[1]})
    slices = ttir::EmbeddingOp::create(
        b.builder, b.location, tensorType(join({at.batchShape(), sizes[1]}), elementOf(operand)),
        at.starts(b).front(), operand);
  else
    slices = b.gatherSlices(operand, at.starts(b), dims, sizes);
  return b.reshape(slices, shape).permute(ascendingOrder(at.slicesOrder()));
}

bool ScatterOp::check(Checker &c) {
  if (!c.require("C5", getNumResults() > 0 && getNumOperands() == 2 * getNumResults() + 1,
                 "it needs one input and one update for each result, and at least one result"))
    return false;
  Indexing at(getScatterIndices(), getScatterDimensionNumbers());
  Shape shape = shapeOf(getInputs().front()), updates = shapeOf(getUpdates().front());
  int64_t rank = shape.size();
  auto matches = [&](Value input, Value update) {
    return c.element("C6", "the update", update, elementOf(input));
  };
  return c.shape("C1", "each input", getInputs(), shape) &&
         c.equal("C2", "the number of window, inserted and batching dimensions",
                 at.windowDims.size() + at.hiddenDims().size(), rank) &&
         c.shape("C3", "each update", getUpdates(), updates) &&
         llvm::equal(getInputs(), getUpdates(), matches) &&
         c.unique("C7", "update_window_dims", at.windowDims) &&
         c.sorted("C7", "update_window_dims", at.windowDims) &&
         c.inRange("C8", "update_window_dims", at.windowDims, updates.size()) &&
         c.unique("C9", "inserted_window_dims with input_batching_dims", at.hiddenDims()) &&
         c.sorted("C10", "inserted_window_dims", at.collapsed) &&
         c.inRange("C11", "inserted_window_dims", at.collapsed, rank) &&
         c.sorted("C12", "input_batching_dims", at.operandBatch) &&
         c.inRange("C13", "input_batching_dims", at.operandBatch, rank) &&
         c.inRange("C22", "index_vector_dim", at.vectorDim, rankOf(at.indices) + 1) &&
         at.checkBatching(c, shape, 14) &&
         c.count("C19", "scatter_dims_to_operand_dims", at.indexMap, at.vectorSize()) &&
         c.unique("C20", "scatter_dims_to_operand_dims with input_batching_dims", at.startDims()) &&
         c.inRange("C21", "scatter_dims_to_operand_dims", at.indexMap, rank) &&
         c.equal("C4", "the updates' shape outside the window",
                 pick(updates, otherDims(updates.size(), at.windowDims)), at.batchShape()) &&
         c.within("C4", "the shape of the updates' window", pick(updates, at.windowDims),
                  pick(shape, otherDims(rank, at.hiddenDims()))) &&
         c.combiner("C23", "update_computation", getUpdateComputation(), getInputs()) &&
         c.shape("C24", "each result", getResults(), shape) &&
         c.combined("C25", getUpdateComputation());
}

Lowered ScatterOp::lower(Lowering &b) {
  Indexing at(getScatterIndices(), getScatterDimensionNumbers());
  Shape shape = shapeOf(getInputs().front());
  Shape window(shape.size(), 1), padded(shape);
  Dims dims = at.startDims();
  for (auto [dim, from] : llvm::zip(otherDims(shape.size(), at.hiddenDims()), at.windowDims))
    window[dim] = shapeOf(getUpdates().front())[from];
  Values starts = at.starts(b), inputs, updates;
  if (starts.empty()) {
    // Every update goes to the origin. A dimension of size 1 gives TTIR a start to count them by.
    starts = {b.zeros(at.batchShape(), b.builder.getI64Type())};
    dims = {0};
    padded = join({1, shape});
    window = join({1, window});
  }
  for (auto [input, update, result] : llvm::zip(getInputs(), getUpdates(), getResults())) {
    Type element = elementOf(result);
    inputs.push_back(b.cast(input, element).reshape(padded));
    Tensor slices = b.cast(update, element).permute(at.slicesOrder());
    updates.push_back(slices.reshape(join({at.batchShape(), window})));
  }
  Values results = b.scatterWith(inputs, starts, updates, dims, [&](ValueRange both) {
    return b.inlineRegion(getUpdateComputation(), both);
  });
  return llvm::map_to_vector(results,
                             [&](Value result) -> Value { return b.reshape(result, shape); });
}

bool DynamicSliceOp::check(Checker &c) {
  Shape shape = shapeOf(getOperand());
  return c.element("C1", "the result", getResult(), elementOf(getOperand())) &&
         c.equal("C2", "the number of start indices", getStartIndices().size(), shape.size()) &&
         c.count("C2", "slice_sizes", sizesOf(*this, "slice_sizes"), shape.size()) &&
         checkStarts(c, getStartIndices(), "I2", "C3") &&
         c.within("C4", "slice_sizes", sizesOf(*this, "slice_sizes"), shape) &&
         c.shape("C5", "the result", getResult(), sizesOf(*this, "slice_sizes"));
}

Lowered DynamicSliceOp::lower(Lowering &b) {
  Dims dims = movableDims(shapeOf(getOperand()), sizesOf(*this, "slice_sizes"));
  Values starts = llvm::map_to_vector(dims, [&](int64_t dim) { return getStartIndices()[dim]; });
  return b.gatherSlices(getOperand(), starts, dims, sizesOf(*this, "slice_sizes"));
}

bool DynamicUpdateSliceOp::check(Checker &c) {
  Shape shape = shapeOf(getOperand());
  return c.type("C1", "the result", getResult(), getOperand()) &&
         c.element("C2", "the update", getUpdate(), elementOf(getOperand())) &&
         c.equal("C3", "the update's rank", rankOf(getUpdate()), shape.size()) &&
         c.equal("C4", "the number of start indices", getStartIndices().size(), shape.size()) &&
         checkStarts(c, getStartIndices(), "I3", "C5") &&
         c.within("C6", "the update's shape", shapeOf(getUpdate()), shape);
}

Lowered DynamicUpdateSliceOp::lower(Lowering &b) {
  Shape shape = shapeOf(getOperand()), sizes = shapeOf(getUpdate());
  Dims dims = movableDims(shape, sizes);
  if (dims.empty())
    return Value(getUpdate());
  Values starts = llvm::map_to_vector(dims, [&](int64_t dim) -> Value {
    Tensor start = Tensor(b, getStartIndices()[dim]).toIndex();
    Size last = shape[dim] - sizes[dim];
    if (!last.isStatic())
      return clip(start, 0, b.index(last));
    return b.clamp(start, b.builder.getI64IntegerAttr(0),
                   b.builder.getI64IntegerAttr(last.staticValue()));
  });
  return b.scatterWith(getOperand(), starts, getUpdate(), dims,
                       [](ValueRange both) -> Lowered { return both.back(); });
}

} // namespace tenon::stablehlo

#include "compiler/frontends/stablehlo/IndexingOps.inc"
