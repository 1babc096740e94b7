#include "compiler/frontends/tosa/Converter.h"

using namespace mlir;

namespace tenon::tosa {
namespace {

/// MLIR's spelling of a size that follows from the others.
constexpr int64_t inferred = -1;

bool anyBelow(Ints values, int64_t least) {
  return llvm::any_of(values, [&](int64_t value) { return value < least; });
}

Lowered lowerConcat(Converter &b, ConcatOp op) {
  Converter::Values inputs = leaves(op.getInput1());
  if (b.errorIf(!ttir::demandConcatenable(inputs, op.getAxis()),
                "the inputs differ in more than the axis"))
    return std::nullopt;
  return b.concat(inputs, op.getAxis());
}

Lowered lowerPad(Converter &b, PadOp op) {
  Dims padding = b.ints(op.getPadding()), sides[2];
  if (b.errorIf(anyBelow(padding, 0), "the padding [", padding, "] is negative"))
    return std::nullopt;
  for (auto [index, count] : llvm::enumerate(padding))
    sides[index % 2].push_back(count);
  Tensor x = b[op.getInput1()];
  return b.pad(x, sides[0], sides[1], b.single(op.getPadConst()).to(elementOf(x)));
}

Lowered lowerReshape(Converter &b, ReshapeOp op) {
  Tensor x = b[op.getInput1()];
  Shape shape = ttir::fillInSize(b.ints(op.getShape()), sizeOf(x));
  bool isNegative = llvm::any_of(shape, [](Size size) { return surely(size < 0); });
  if (b.errorIf(isNegative || !demandEqual(shape.product(), sizeOf(x)), "the shape [",
                b.ints(op.getShape()), "] does not hold the input's ", sizeOf(x), " elements"))
    return std::nullopt;
  return x.reshape(shape);
}

Lowered lowerReverse(Converter &b, ReverseOp op) {
  return b.reverse(b[op.getInput1()], int64_t{op.getAxis()});
}

Lowered lowerSlice(Converter &b, SliceOp op) {
  Tensor x = b[op.getInput1()];
  Dims begins = b.ints(op.getStart());
  Shape ends;
  for (auto [begin, given, limit] : llvm::zip(begins, b.ints(op.getSize()), shapeOf(x))) {
    Size size = given == inferred ? limit - begin : given;
    if (b.errorIf(begin < 0 || !demand(size > 0) || !demand(size <= limit - begin), "start ", begin,
                  " and size ", size, " do not name elements of a dimension of ", limit))
      return std::nullopt;
    ends.push_back(begin + size);
  }
  return b.slice(x, begins, ends, Dims(begins.size(), 1));
}

Lowered lowerTile(Converter &b, TileOp op) {
  Tensor x = b[op.getInput1()];
  Shape once, repeated, merged;
  for (auto [multiple, size] : llvm::zip(b.ints(op.getMultiples()), shapeOf(x))) {
    if (b.errorIf(multiple < 1, "the multiple ", multiple, " is not positive"))
      return std::nullopt;
    if ((multiple * size).isUnknown())
      return b.error() << "gives a tensor larger than any memory";
    once.append({1, size});
    repeated.append({multiple, size});
    merged.push_back(multiple * size);
  }
  return b.reshape(b.broadcast(x.reshape(once), repeated), merged);
}

Lowered lowerTranspose(Converter &b, TransposeOp op) {
  return b.permute(b[op.getInput1()], llvm::to_vector_of<int64_t>(op.getPerms()));
}

/// The batch and the row that each of `indices` names.
Converter::Values rowsOf(Converter &b, Value indices) {
  return {b.iota(shapeOf(indices), 0, b.builder.getI64Type()), indices};
}

bool batchesDiffer(Converter &b, Value values, Value indices) {
  return b.errorIf(!demandEqual(shapeOf(values)[0], shapeOf(indices)[0]),
                   "the values and the indices have different batches");
}

Lowered lowerGather(Converter &b, GatherOp op) {
  Value values = b[op.getValues()], indices = b[op.getIndices()];
  Size channels = shapeOf(values)[2];
  if (batchesDiffer(b, values, indices) ||
      b.errorIf(shapeOf(values)[1] < 1, "there are no rows to take"))
    return std::nullopt;
  return b.reshape(b.gatherSlices(values, rowsOf(b, indices), {0, 1}, {1, 1, channels}),
                   join({shapeOf(indices), channels}));
}

Lowered lowerScatter(Converter &b, ScatterOp op) {
  Value values = b[op.getValuesIn()], indices = b[op.getIndices()];
  if (batchesDiffer(b, values, indices) ||
      b.errorIf(
          !demandEqual(b[op.getInput()].shape(), join({shapeOf(indices), shapeOf(values)[2]})),
          "the input is not [N, W, C]"))
    return std::nullopt;
  Value rows = b[op.getInput()].reshape(join({shapeOf(indices), 1, 1, shapeOf(values)[2]}));
  return b.scatterSlices(values, rowsOf(b, indices), rows, {0, 1},
                         [](ValueRange pair) { return Converter::Values{pair[1]}; });
}

} // namespace

void addDataMovementRules(Rules &rules) {
  rules.add(lowerConcat, lowerPad, lowerReshape, lowerReverse, lowerSlice, lowerTile,
            lowerTranspose, lowerGather, lowerScatter);
}

} // namespace tenon::tosa
