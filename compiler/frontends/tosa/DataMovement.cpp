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
  return b.concat(leaves(op.getInput1()), op.getAxis());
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
  Dims shape = b.ints(op.getShape());
  if (int64_t *open = llvm::find(shape, inferred); open != shape.end()) {
    *open = 1; // So that the product is that of the other sizes.
    *open = staticSizeOf(x) / std::max<int64_t>(1, llvm::product_of(shape));
  }
  if (b.errorIf(anyBelow(shape, 0) || llvm::product_of(shape) != staticSizeOf(x), "the shape [",
                b.ints(op.getShape()), "] does not hold the input's ", staticSizeOf(x),
                " elements"))
    return std::nullopt;
  return x.reshape(shape);
}

Lowered lowerReverse(Converter &b, ReverseOp op) {
  return b.reverse(b[op.getInput1()], int64_t{op.getAxis()});
}

Lowered lowerSlice(Converter &b, SliceOp op) {
  Tensor x = b[op.getInput1()];
  Dims begins = b.ints(op.getStart()), ends;
  for (auto [begin, given, limit] : llvm::zip(begins, b.ints(op.getSize()), staticShapeOf(x))) {
    int64_t size = given == inferred ? limit - begin : given;
    if (b.errorIf(begin < 0 || size <= 0 || size > limit - begin, "start ", begin, " and size ",
                  size, " do not name elements of a dimension of ", limit))
      return std::nullopt;
    ends.push_back(begin + size);
  }
  return b.slice(x, begins, ends, Dims(begins.size(), 1));
}

Lowered lowerTile(Converter &b, TileOp op) {
  Tensor x = b[op.getInput1()];
  Dims once, repeated, merged;
  for (auto [multiple, size] : llvm::zip(b.ints(op.getMultiples()), staticShapeOf(x))) {
    if (b.errorIf(multiple < 1, "the multiple ", multiple, " is not positive"))
      return std::nullopt;
    if (multiple > INT64_MAX / std::max<int64_t>(size, 1))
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
  return {b.iota(staticShapeOf(indices), 0, b.builder.getI64Type()), indices};
}

Lowered lowerGather(Converter &b, GatherOp op) {
  Value values = b[op.getValues()], indices = b[op.getIndices()];
  int64_t channels = staticShapeOf(values)[2];
  return b.reshape(b.gatherSlices(values, rowsOf(b, indices), {0, 1}, {1, 1, channels}),
                   join({staticShapeOf(indices), channels}));
}

Lowered lowerScatter(Converter &b, ScatterOp op) {
  Value values = b[op.getValuesIn()], indices = b[op.getIndices()];
  Value rows =
      b[op.getInput()].reshape(join({staticShapeOf(indices), 1, 1, staticShapeOf(values)[2]}));
  return b.scatterSlices(values, rowsOf(b, indices), rows, {0, 1},
                         [](ValueRange pair) { return Converter::Values{pair[1]}; });
}

} // namespace

void addDataMovementRules(Rules &rules) {
  rules.add(lowerConcat, lowerPad, lowerReshape, lowerReverse, lowerSlice, lowerTile,
            lowerTranspose, lowerGather, lowerScatter);
}

} // namespace tenon::tosa
