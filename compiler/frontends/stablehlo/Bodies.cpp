// Ops that apply a function of scalars: as one TTIR op if the function is elementwise, else a loop.
#include "compiler/frontends/stablehlo/Family.h"

#include "mlir/IR/IRMapping.h"

using namespace mlir;

namespace tenon::stablehlo {
namespace {

bool isScalarBody(Block &block) {
  ttir::eraseDeadOps(block);
  return llvm::all_of(block, [](Operation &op) {
    auto isScalar = [](Value value) { return rankOf(value) == 0; };
    return isa<ElementwiseOp, ttir::ConstantOp, ttir::YieldOp>(op) &&
           llvm::all_of(op.getOperands(), isScalar) && llvm::all_of(op.getResults(), isScalar);
  });
}

Values reshapeAll(Lowering &b, ValueRange tensors, const Shape &shape) {
  return llvm::map_to_vector(tensors,
                             [&](Value tensor) -> Value { return b.reshape(tensor, shape); });
}

/// Row-major, with `dims` moved innermost.
Values flatten(Lowering &b, ValueRange tensors, Ints dims = {}) {
  return llvm::map_to_vector(tensors, [&](Value tensor) -> Value {
    Value moved = b.permute(tensor, join({otherDims(rankOf(tensor), dims), dims}));
    return b.reshape(moved, sizeOf(tensor));
  });
}

Values load(Lowering &b, ValueRange vectors, Value position) {
  return llvm::map_to_vector(vectors, [&](Value vector) -> Value {
    return b.reshape(b.gatherSlices(vector, position, {0}, {1}), {});
  });
}

/// Changes nothing if `position` is negative.
Values store(Lowering &b, ValueRange vectors, Value position, ValueRange elements) {
  return b.scatterSlices(vectors, position, reshapeAll(b, elements, {1}), {0},
                         [&](ValueRange both) -> Values { return both.take_back(vectors.size()); });
}

Values concatenated(ValueRange first, ValueRange second) {
  Values both(first);
  llvm::append_range(both, second);
  return both;
}

} // namespace

Values Lowering::repeat(Size count, ValueRange values,
                        function_ref<Values(Value, ValueRange)> step) {
  Values results = whileLoop(
      concatenated(index(0), values),
      [&](ValueRange state) { return Values{Tensor(*this, state[0]) < index(count)}; },
      [&](ValueRange state) {
        Values next = step(state[0], state.drop_front());
        return concatenated(Tensor(*this, state[0]) + 1, next);
      });
  return ValueRange(results).drop_front();
}

/// Erases the op that gives `results` if its body is more than TTIR allows there.
bool Lowering::keepIfScalar(ValueRange results) {
  Operation *op = results.front().getDefiningOp();
  if (hasStopped() || isScalarBody(op->getRegion(0).front()))
    return true;
  op->erase();
  return false;
}

Values Lowering::mapWith(ValueRange inputs, Type element, Function function) {
  Shape shape = shapeOf(inputs.front());
  Block body;
  for (Value input : inputs)
    body.addArgument(tensorType({}, elementOf(input)), location);
  {
    OpBuilder::InsertionGuard guard(builder);
    builder.setInsertionPointToEnd(&body);
    ttir::YieldOp::create(builder, location, orStop(function(body.getArguments())));
  }
  if (hasStopped() || sizeOf(inputs.front()) == 0)
    return {zeros(shape, element)};

  if (isScalarBody(body)) {
    // Elementwise ops broadcast, so the same ops work on whole tensors.
    IRMapping mapping;
    mapping.map(body.getArguments(), inputs);
    for (Operation &op : body.without_terminator()) {
      Value copy = builder.clone(op, mapping)->getResult(0);
      copy.setType(
          tensorType(*ttir::broadcastShape(copy.getDefiningOp()->getOperands()), elementOf(copy)));
    }
    return {broadcast(mapping.lookupOrDefault(body.back().getOperand(0)), shape)};
  }
  Values vectors = flatten(*this, inputs);
  Size size = sizeOf(inputs.front());
  Values results = repeat(size, zeros(size, element), [&](Value i, ValueRange result) {
    Values mapped = orStop(function(load(*this, vectors, i)));
    return hasStopped() ? Values(result) : store(*this, result, i, mapped);
  });
  return reshapeAll(*this, results, shape);
}

Values Lowering::reduceWith(ValueRange inputs, ValueRange inits, Ints dims, Function function) {
  Value first = inputs.front();
  Shape shape = pick(shapeOf(first), otherDims(rankOf(first), dims));
  auto initial = [&] {
    return llvm::map_to_vector(inits, [&](Value init) -> Value { return broadcast(init, shape); });
  };
  if (sizeOf(first) == 0)
    return initial();
  Values results =
      reduce(inputs, inits, dims, [&](ValueRange both) { return orStop(function(both)); });
  if (keepIfScalar(results))
    return results;

  Dims ascending(dims);
  llvm::sort(ascending);
  Values vectors = flatten(*this, inputs, ascending);
  Size length = pick(shapeOf(first), dims).product();
  results = repeat(sizeOf(first), flatten(*this, initial()), [&](Value i, ValueRange totals) {
    Value row = Tensor(*this, i) / index(length);
    Values sofar = load(*this, totals, row);
    Values folded = orStop(function(concatenated(sofar, load(*this, vectors, i))));
    return hasStopped() ? Values(totals) : store(*this, totals, row, folded);
  });
  return reshapeAll(*this, results, shape);
}

Values Lowering::scatterWith(ValueRange inputs, ValueRange starts, ValueRange updates, Ints dims,
                             Function function) {
  if (sizeOf(inputs.front()) == 0 || sizeOf(updates.front()) == 0)
    return inputs;
  Values results = scatterSlices(inputs, starts, updates, dims,
                                 [&](ValueRange both) { return orStop(function(both)); });
  if (keepIfScalar(results))
    return results;

  // Where each update goes in the flattened inputs, or -1.
  Shape shape = shapeOf(inputs.front()), grid = shapeOf(updates.front());
  int64_t batchRank = grid.size() - shape.size();
  Tensor place = zeros(grid, builder.getI64Type()), inside = scalar(builder.getI1Type(), 1);
  for (auto [dim, size] : llvm::enumerate(shape)) {
    Tensor along = iota(grid, batchRank + dim, builder.getI64Type());
    for (auto [start, startDim] : llvm::zip(starts, dims))
      if (startDim == static_cast<int64_t>(dim))
        along =
            along + broadcastInDim(Tensor(*this, start).toIndex(), grid, otherDims(batchRank, {}));
    inside = inside & (along >= 0) & (along < index(size));
    place = place * index(size) + along;
  }
  Value targets = flatten(*this, where(inside, place, -1)).front();
  Values vectors = flatten(*this, updates);
  results = repeat(sizeOf(targets), flatten(*this, inputs), [&](Value i, ValueRange totals) {
    Value target = load(*this, targets, i).front();
    Values old = load(*this, totals, target);
    Values combined = orStop(function(concatenated(old, load(*this, vectors, i))));
    return hasStopped() ? Values(totals) : store(*this, totals, target, combined);
  });
  return reshapeAll(*this, results, shape);
}

Values Lowering::sortWith(ValueRange inputs, int64_t dim, Function goesFirst) {
  Shape shape = shapeOf(inputs.front());
  Size size = sizeOf(inputs.front()), length = shape[dim];
  if (size == 0 || length == 1)
    return inputs;
  Values results = sort(inputs, dim, [&](ValueRange pairs) { return orStop(goesFirst(pairs)); });
  if (keepIfScalar(results))
    return results;

  // A bubble sort of all rows at once: it is stable, and its loops have fixed lengths.
  auto orderNeighbours = [&](Value step, ValueRange vectors) {
    Tensor i(*this, step), next = i + 1;
    Values left = load(*this, vectors, i), right = load(*this, vectors, next), pairs;
    for (auto [a, b] : llvm::zip(left, right))
      pairs.append({b, a});
    Values verdict = orStop(goesFirst(pairs));
    if (hasStopped())
      return Values(vectors);
    Tensor sameRow = equal(i / index(length), next / index(length));
    Tensor swaps = Tensor(*this, verdict.front()) & sameRow;
    auto ifSwapped = [&](Tensor at) { return where(swaps, at, -1); };
    Values half = store(*this, vectors, ifSwapped(i), right);
    return store(*this, half, ifSwapped(next), left);
  };
  results = repeat(length - 1, flatten(*this, inputs, dim), [&](Value, ValueRange vectors) {
    return repeat(size - 1, vectors, orderNeighbours);
  });
  Dims order = join({otherDims(shape.size(), dim), dim});
  return llvm::map_to_vector(results, [&](Value vector) -> Value {
    return permute(reshape(vector, pick(shape, order)), ascendingOrder(order));
  });
}

} // namespace tenon::stablehlo
