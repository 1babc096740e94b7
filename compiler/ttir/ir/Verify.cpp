#include "compiler/ttir/ir/Verify.h"

#include "compiler/support/Constants.h"
#include "compiler/ttir/ir/Shapes.h"
#include "compiler/ttir/ir/SlidingWindow.h"

#include "mlir/IR/DialectResourceBlobManager.h"

using namespace mlir;

namespace tenon::ttir {
namespace {

/// The result has this shape, and the first operand's elements.
LogicalResult gives(Operation *op, const Shape &shape) {
  return hasType(op, "a result", op->getResult(0), shape, elementOf(op->getOperand(0)));
}

LogicalResult hasTypes(Operation *op, StringRef what, TypeRange given, TypeRange expected) {
  if (given == expected)
    return success();
  return op->emitOpError("needs ") << what << " of (" << expected << "), not (" << given << ")";
}

/// Of symbolic sizes it refuses only what is surely wrong. The front ends demand the rest.
LogicalResult hasValues(Operation *op, StringRef name, const Shape &values, size_t count,
                        int64_t least) {
  if (values.size() != count)
    return op->emitOpError("needs ")
           << count << " values in `" << name << "`, not " << values.size();
  if (llvm::any_of(values, [&](Size value) { return surely(value < least); }))
    return op->emitOpError("needs `") << name << "` of at least " << least << ", not " << values;
  return success();
}

LogicalResult areDims(Operation *op, StringRef name, Ints dims, int64_t rank) {
  if (otherDims(rank, dims).size() + dims.size() == static_cast<size_t>(rank))
    return success();
  return op->emitOpError("needs distinct dimensions below ")
         << rank << " in `" << name << "`, not [" << dims << "]";
}

LogicalResult haveOneShape(Operation *op, StringRef what, ValueRange tensors) {
  for (Value value : tensors)
    if (shapeOf(value) != shapeOf(tensors.front()))
      return op->emitOpError("needs ") << what << " of one shape, but has "
                                       << tensors.front().getType() << " and " << value.getType();
  return success();
}

LogicalResult areInputs(Operation *op, ValueRange inputs) {
  if (inputs.empty())
    return op->emitOpError("needs at least one input");
  return haveOneShape(op, "inputs", inputs);
}

LogicalResult areIndices(Operation *op, ValueRange indices) {
  for (Value index : indices)
    if (!elementOf(index).isInteger() || elementOf(index).isInteger(1))
      return op->emitOpError("needs integer indices, not ") << index.getType();
  return success();
}

LogicalResult areStarts(Operation *op, ValueRange starts, Ints dims, int64_t rank) {
  return success(succeeded(hasValues(op, "dims", dims, starts.size(), 0)) &&
                 succeeded(areDims(op, "dims", dims, rank)) &&
                 succeeded(haveOneShape(op, "starts", starts)) &&
                 succeeded(areIndices(op, starts)));
}

/// The elements of each of `tensors`, in `shape`.
SmallVector<Type> reshaped(ValueRange tensors, const Shape &shape) {
  SmallVector<Type> types;
  for (Value value : tensors)
    types.push_back(tensorType(shape, elementOf(value)));
  return types;
}

Type boolean(Operation *op) { return tensorType({}, IntegerType::get(op->getContext(), 1)); }

LogicalResult hasSignature(Region &region, TypeRange arguments, TypeRange results) {
  Operation *op = region.getParentOp();
  if (region.front().empty() || !isa<YieldOp>(region.front().back()))
    return op->emitOpError("needs each region to end in ttir.yield");
  if (failed(hasTypes(op, "region arguments", region.getArgumentTypes(), arguments)))
    return failure();
  return hasTypes(op, "a yield", region.front().back().getOperandTypes(), results);
}

LogicalResult isCombiner(Region &body, ValueRange inputs) {
  SmallVector<Type> scalars = reshaped(inputs, {}), arguments = scalars;
  arguments.append(scalars);
  return isScalarBody(body, arguments, scalars);
}

/// The attributes that conv2d and max_pool2d share, before `windowOf` expands them.
LogicalResult isWindow2d(Operation *op, Ints kernel, Ints stride, Ints dilation, Ints padding) {
  if (rankOf(op->getOperand(0)) != 4)
    return op->emitOpError("needs an NHWC input, not ") << op->getOperand(0).getType();
  auto has = [&](StringRef name, Ints values, size_t count, int64_t least) {
    bool isShort = values.size() == 1 || values.size() == 2;
    return succeeded(hasValues(op, name, values, isShort ? values.size() : count, least));
  };
  return success(has("kernel", kernel, 2, 1) && has("stride", stride, 2, 1) &&
                 has("dilation", dilation, 2, 1) && has("padding", padding, 4, 0));
}

} // namespace

LogicalResult hasType(Operation *op, StringRef what, Value value, const Shape &shape,
                      Type element) {
  if (surelyEqual(shapeOf(value), shape) && elementOf(value) == element)
    return success();
  if (llvm::any_of(shape, [](Size size) { return size.isUnknown() || surely(size < 0); }))
    return op->emitOpError("needs ") << what << " of the impossible shape " << shape;
  return op->emitOpError("needs ")
         << what << " of type " << tensorType(shape, element) << ", not " << value.getType();
}

LogicalResult isScalarBody(Region &body, TypeRange arguments, TypeRange results) {
  auto isScalar = [](Type type) {
    return isStorableTensor(type) && cast<ShapedType>(type).getRank() == 0;
  };
  for (Operation &op : body.front())
    if (!isa<ElementwiseOp, ConstantOp, YieldOp>(op) ||
        !llvm::all_of(op.getOperandTypes(), isScalar) ||
        !llvm::all_of(op.getResultTypes(), isScalar))
      return op.emitOpError("cannot be in the body of ")
             << body.getParentOp()->getName() << ", which holds only elementwise ops of rank 0";
  return hasSignature(body, arguments, results);
}

//===--- Sources and elementwise ops ---===//

LogicalResult ConstantOp::verify() {
  if (getValue().getType() != getType() || !getType().hasStaticShape())
    return emitOpError("needs a value of type ") << getType() << ", not " << getValue().getType();
  if (isa<DenseIntOrFPElementsAttr>(getValue()))
    return success();
  auto resource = dyn_cast<DenseResourceElementsAttr>(getValue());
  if (!resource)
    return emitOpError("needs a dense value or a dense resource");
  if (std::ssize(resource.getData()) != staticBytesOf(getResult()))
    return emitOpError("needs ") << bytesOf(getResult()) << " bytes, but resource `"
                                 << resource.getRawHandle().getKey() << "` has "
                                 << resource.getData().size();
  return success();
}

LogicalResult ArangeOp::verify() {
  auto dim = static_cast<int64_t>(getArangeDimension());
  if (failed(areDims(*this, "arange_dimension", dim, rankOf(getResult()))))
    return failure();
  Size span = getEnd() - getStart();
  if (getStep() == 0 || (-span).isUnknown())
    return emitOpError("needs a step that is not 0 and a range that fits in 63 bits");
  Shape shape(shapeOf(getResult()));
  shape[dim] = max(0, -(-span / getStep()));
  return hasType(*this, "a result", getResult(), shape, elementOf(getResult()));
}

LogicalResult SizeOp::verify() {
  return hasType(*this, "a result", getResult(), {}, elementOf(getResult()));
}

LogicalResult verifyElementwise(ElementwiseOp op) {
  std::optional<Shape> shape = broadcastShape(op->getOperands());
  if (!shape)
    return op.emitOpError("cannot broadcast its operands: ") << op->getOperandTypes();
  if (failed(verifyElementTypes(op)))
    return failure();
  return hasType(op, "a result", op->getResult(0), *shape, elementOf(op->getResult(0)));
}

LogicalResult ClampOp::verify() {
  if (getType() != getInput().getType())
    return emitOpError("needs a result with the input's shape and type, ")
           << getInput().getType() << ", not " << getType();
  APFloat min = exactValue(getMin()), max = exactValue(getMax());
  if (min.isNaN() || max.isNaN())
    return emitOpError("cannot have a NaN bound");
  if (min > max)
    return emitOpError("needs min <= max, but has ") << getMin() << " and " << getMax();
  return verifyElementTypes(*this);
}

//===--- Data movement ---===//

LogicalResult ReshapeOp::verify() {
  if (sizeOf(getInput()) != sizeOf(getResult()))
    return emitOpError("cannot make ")
           << sizeOf(getResult()) << " elements of " << sizeOf(getInput());
  Shape shape = getShape();
  // One size may be left open as -1.
  auto *open = llvm::find(shape, -1);
  if (open != shape.end() && std::ssize(shape) == rankOf(getResult()))
    *open = shapeOf(getResult())[open - shape.begin()];
  return gives(*this, shape);
}

LogicalResult PermuteOp::verify() {
  Dims permutation = getPermutation();
  if (failed(hasValues(*this, "permutation", permutation, rankOf(getInput()), 0)) ||
      failed(areDims(*this, "permutation", permutation, rankOf(getInput()))))
    return failure();
  return gives(*this, pick(shapeOf(getInput()), permutation));
}

LogicalResult BroadcastOp::verify() {
  Shape shape(shapeOf(getInput())), repeats = getBroadcastDimensions();
  if (failed(hasValues(*this, "broadcast_dimensions", repeats, shape.size(), 0)))
    return failure();
  for (auto [size, repeat] : llvm::zip(shape, repeats)) {
    if (size != 1 && repeat != 1)
      return emitOpError("can repeat only a dimension of size 1, not ") << size;
    size *= repeat;
  }
  return gives(*this, shape);
}

LogicalResult SliceStaticOp::verify() {
  Shape input = shapeOf(getInput());
  Shape begins = getBegins(), ends = getEnds();
  Dims steps = getStep();
  if (failed(hasValues(*this, "begins", begins, input.size(), 0)) ||
      failed(hasValues(*this, "ends", ends, input.size(), 0)) ||
      failed(hasValues(*this, "step", steps, input.size(), 1)))
    return failure();
  for (auto [begin, end, size] : llvm::zip(begins, ends, input))
    if (surely(begin > end) || surely(end > size))
      return emitOpError("cannot take ")
             << begin << ":" << end << " of a dimension of size " << size;
  return gives(*this, sliceShape(begins, ends, steps));
}

LogicalResult ReverseOp::verify() {
  if (failed(areDims(*this, "dimensions", getDimensions(), rankOf(getInput()))))
    return failure();
  return gives(*this, shapeOf(getInput()));
}

LogicalResult WindowsOp::verify() {
  Shape input = shapeOf(getInput());
  if (failed(hasValues(*this, "sizes", getSizes(), input.size(), 0)) ||
      failed(hasValues(*this, "strides", getStrides(), input.size(), 1)) ||
      failed(hasValues(*this, "dilations", getDilations(), input.size(), 1)))
    return failure();
  return gives(*this, windowsShape(input, getSizes(), getStrides(), getDilations()));
}

LogicalResult PadOp::verify() {
  if (failed(hasValues(*this, "padding", getPadding(), 2 * rankOf(getInput()), 0)))
    return failure();
  return gives(*this, padShape(shapeOf(getInput()), getPadding()));
}

LogicalResult ConcatOp::verify() {
  if (getInputs().empty())
    return emitOpError("needs at least one input");
  int64_t axis = getAxis(), rank = rankOf(getResult());
  if (failed(areDims(*this, "dim", axis, rank)))
    return failure();
  for (Value input : getInputs()) {
    Shape shape(shapeOf(getResult()));
    if (rankOf(input) == rank)
      shape[axis] = shapeOf(input)[axis];
    if (failed(hasType(*this, "an input", input, shape, elementOf(getResult()))))
      return failure();
  }
  return gives(*this, concatShape(getInputs(), axis));
}

LogicalResult GatherSlicesOp::verify() {
  Shape input = shapeOf(getInput());
  Shape sizes = getSizes();
  if (failed(areStarts(*this, getStarts(), getDims(), input.size())) ||
      failed(hasValues(*this, "sizes", sizes, input.size(), 0)))
    return failure();
  for (auto [wanted, size] : llvm::zip(sizes, input))
    if (surely(wanted > size))
      return emitOpError("cannot take ") << wanted << " elements of a dimension of size " << size;
  return gives(*this, gatherShape(getStarts(), sizes));
}

//===--- Contractions and reductions ---===//

LogicalResult DotGeneralOp::verify() {
  Shape lhs = shapeOf(getLhs()), rhs = shapeOf(getRhs());
  Dims lhsBatch = getBatchDimsLhs(), lhsContract = getContractDimsLhs();
  Dims rhsBatch = getBatchDimsRhs(), rhsContract = getContractDimsRhs();
  if (failed(areDims(*this, "*_dims_lhs", join({lhsBatch, lhsContract}), lhs.size())) ||
      failed(areDims(*this, "*_dims_rhs", join({rhsBatch, rhsContract}), rhs.size())))
    return failure();
  auto agree = [&](StringRef what, const Shape &left, const Shape &right) -> LogicalResult {
    if (left == right)
      return success();
    return emitOpError("needs equal ") << what << " sizes, but has " << left << " and " << right;
  };
  if (failed(agree("batch", pick(lhs, lhsBatch), pick(rhs, rhsBatch))) ||
      failed(agree("contracted", pick(lhs, lhsContract), pick(rhs, rhsContract))))
    return failure();
  return hasType(*this, "a result", getResult(),
                 dotShape(lhs, rhs, lhsBatch, lhsContract, rhsBatch, rhsContract),
                 elementOf(getResult()));
}

LogicalResult verifyReduction(ReductionOp op) {
  Shape shape = shapeOf(op->getOperand(0));
  Dims dims = op.getDims();
  if (failed(areDims(op, "dim_arg", dims, shape.size())))
    return failure();
  if (!op->getAttrOfType<BoolAttr>("keep_dim").getValue())
    return gives(op, pick(shape, otherDims(shape.size(), dims)));
  for (int64_t dim : dims)
    shape[dim] = 1;
  return gives(op, shape);
}

//===--- Ops with regions ---===//

LogicalResult ReduceOp::verify() {
  ValueRange inputs = getInputs();
  if (failed(areInputs(*this, inputs)))
    return failure();
  if (2 * inputs.size() != getNumOperands())
    return emitOpError("needs one init for each input");
  Shape shape = shapeOf(inputs.front());
  Dims dims = getDims();
  if (!llvm::is_sorted(dims))
    return emitOpError("needs `dims` in ascending order");
  if (failed(areDims(*this, "dims", dims, shape.size())) ||
      failed(hasTypes(*this, "inits", getInits().getTypes(), reshaped(inputs, {}))) ||
      failed(hasTypes(*this, "results", getResultTypes(),
                      reshaped(inputs, pick(shape, otherDims(shape.size(), dims))))))
    return failure();
  return isCombiner(getBody(), inputs);
}

LogicalResult ScatterSlicesOp::verify() {
  ValueRange inputs = getInputs(), updates = getUpdates();
  if (failed(areInputs(*this, inputs)))
    return failure();
  int64_t rank = rankOf(inputs.front());
  if (updates.empty() || rankOf(updates.front()) < rank)
    return emitOpError("needs updates of at least rank ") << rank;
  Shape shape = shapeOf(updates.front());
  Shape expected =
      getStarts().empty() ? Shape(shape) : gatherShape(getStarts(), shape.take_back(rank));
  if (failed(areStarts(*this, getStarts(), getDims(), rank)) ||
      failed(hasTypes(*this, "updates", updates.getTypes(), reshaped(inputs, expected))) ||
      failed(hasTypes(*this, "results", getResultTypes(), inputs.getTypes())))
    return failure();
  for (auto [given, size] : llvm::zip(shape.take_back(rank), shapeOf(inputs.front())))
    if (surely(given > size))
      return emitOpError("cannot put ") << given << " elements in a dimension of size " << size;
  return isCombiner(getBody(), inputs);
}

LogicalResult SortOp::verify() {
  ValueRange inputs = getInputs();
  if (failed(areInputs(*this, inputs)) ||
      failed(areDims(*this, "dim", static_cast<int64_t>(getDim()), rankOf(inputs.front()))))
    return failure();
  // The results may end early.
  Shape shape = shapeOf(inputs.front());
  if (getNumResults() > 0 && rankOf(getResult(0)) == std::ssize(shape))
    if (Size kept = shapeOf(getResult(0))[getDim()];
        kept.isStatic() && surely(kept <= shape[getDim()]))
      shape[getDim()] = kept;
  if (failed(hasTypes(*this, "results", getResultTypes(), reshaped(inputs, shape))))
    return failure();
  SmallVector<Type> arguments;
  for (Type type : reshaped(inputs, {}))
    arguments.append(2, type);
  return isScalarBody(getBody(), arguments, boolean(*this));
}

LogicalResult WhileOp::verify() {
  TypeRange types = getInits().getTypes();
  return success(succeeded(hasTypes(*this, "results", getResultTypes(), types)) &&
                 succeeded(hasSignature(getCond(), types, boolean(*this))) &&
                 succeeded(hasSignature(getBody(), types, types)));
}

LogicalResult CaseOp::verify() {
  if (getBranches().empty())
    return emitOpError("needs at least one branch");
  for (Region &branch : getBranches())
    if (failed(hasSignature(branch, {}, getResultTypes())))
      return failure();
  return hasType(*this, "an index", getIndex(), {}, IntegerType::get(getContext(), 32));
}

//===--- Composites ---===//

LogicalResult Conv2dOp::verify() {
  if (!isChannelsLast())
    return emitOpError("needs its channels last, as --ttir-import leaves them");
  if (rankOf(getWeight()) != 4)
    return emitOpError("needs an OIHW weight, not ") << getWeight().getType();
  if (!typeOf(getWeight()).hasStaticShape())
    return emitOpError("needs a weight of fixed shape");
  Shape input = shapeOf(getInput());
  Ints weight = staticShapeOf(getWeight());
  if (failed(isWindow2d(*this, weight.take_back(2), getStride(), getDilation(), getPadding())))
    return failure();
  int64_t groups = static_cast<int32_t>(getGroups()), channels = weight[0];
  if (groups < 1 || input[3] % groups != 0 || channels % groups != 0)
    return emitOpError("cannot split ") << input[3] << " input and " << channels
                                        << " output channels into " << groups << " groups";
  Type element = elementOf(getInput());
  if (failed(hasType(*this, "a weight", getWeight(),
                     {channels, input[3] / groups, weight[2], weight[3]}, element)) ||
      (getBias() && failed(hasType(*this, "a bias", getBias(), {1, 1, 1, channels}, element))))
    return failure();
  return gives(*this, windowOf(*this).resultShape(input, channels));
}

LogicalResult MaxPool2dOp::verify() {
  if (failed(isWindow2d(*this, getKernel(), getStride(), getDilation(), getPadding())))
    return failure();
  Shape input = shapeOf(getInput());
  return gives(*this, windowOf(*this).resultShape(input, input[3]));
}

/// The tiles cover `image` but for `overlap` rows and columns, exactly if there is an overlap.
template <class Op>
static LogicalResult verifyTiles(Op op, Value image, Value points, int64_t overlap) {
  int64_t tile = op.getTile(), kernel = op.getKernel(), side = tile + kernel - 1;
  Shape shape = shapeOf(image);
  if (tile > 4 || kernel < 3 || kernel > 5 || side > 6 || shape.size() != 4 ||
      !elementOf(image).isF32())
    return op.emitOpError("needs an NHWC image of f32, a kernel of 3 to 5 and at most 6 points");
  Size tiles = shape[0];
  for (Size size : shape.slice(1, 2)) {
    if (surely(size <= overlap) || (overlap && !divides(tile, size - overlap)))
      return op.emitOpError("needs whole tiles, not a side of ") << size;
    tiles *= ceilDiv(size - overlap, tile);
  }
  return hasType(op, "points", points, {side * side, tiles, shape[3]}, elementOf(image));
}

LogicalResult WinogradInputOp::verify() {
  return verifyTiles(*this, getInput(), getResult(), getKernel() - 1);
}

LogicalResult WinogradOutputOp::verify() {
  if (failed(verifyTiles(*this, getResult(), getInput(), 0)) ||
      failed(hasValues(*this, "padding", getPadding(), 2, INT32_MIN)))
    return failure();
  Shape result = shapeOf(getResult()), image = shapeOf(getImage()), weights = shapeOf(getWeights());
  if (image.size() != 4 || weights.size() != 5 || sizeOf(getImage()) == 0 || weights[4] == 0)
    return emitOpError("needs an NHWC image and weights in panels");
  Type f32 = elementOf(getResult()), boolean = IntegerType::get(getContext(), 1);
  Size kernel = getKernel(), width = weights[4], panels = ceilDiv(result[3], width);
  return success(
      succeeded(hasType(*this, "`direct`", getDirect(), shapeOf(getInput())[1], boolean)) &&
      succeeded(
          hasType(*this, "an image", getImage(), join({result[0], image.drop_front()}), f32)) &&
      succeeded(
          hasType(*this, "weights", getWeights(), {panels, kernel, kernel, image[3], width}, f32)));
}

LogicalResult ConvertOp::verify() {
  if (getRounding() != "nearest_even" && getRounding() != "add_half")
    return emitOpError("rounds by `nearest_even` or `add_half`, not ") << getRoundingAttr();
  if (getOverflow() != "wrap" && getOverflow() != "saturate")
    return emitOpError("overflows by `wrap` or `saturate`, not ") << getOverflowAttr();
  Type from = elementOf(getInput()), to = elementOf(getResult());
  bool rounds = to.isInteger() && !info(to).isBool() && getRounding() == "nearest_even";
  if (rounds && isa<ComplexType>(from))
    return emitOpError("cannot round elements of ") << from;
  return hasType(*this, "a result", getResult(), shapeOf(getInput()), elementOf(getResult()));
}

LogicalResult EmbeddingOp::verify() {
  Shape table = shapeOf(getWeight());
  if (table.size() != 2 || table[0] == 0)
    return emitOpError("needs a weight of rank 2 with at least one row, not ")
           << getWeight().getType();
  if (failed(areIndices(*this, getInput())))
    return failure();
  return hasType(*this, "a result", getResult(), join({shapeOf(getInput()), table[1]}),
                 elementOf(getWeight()));
}

} // namespace tenon::ttir
