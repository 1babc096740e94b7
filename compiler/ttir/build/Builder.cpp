#include "compiler/ttir/build/Builder.h"

#include "compiler/support/Constants.h"

#include "mlir/IR/Iterators.h"
#include "mlir/IR/TypeUtilities.h"

using namespace mlir;

namespace tenon::ttir {
namespace {

bool allAre(const Shape &values, int64_t expected) {
  return llvm::all_of(values, [&](Size value) { return value == expected; });
}

/// tt-mlir's spelling of a shape, a slice or a list of dimensions: i32s, as long as they fit.
Attribute intList(Builder &b, const Shape &sizes) {
  if (!sizes.isStatic())
    return b.sizesAttr(sizes);
  Dims values = sizes.staticValues();
  if (llvm::all_of(values, llvm::isInt<32>))
    return b.builder.getI32ArrayAttr(llvm::to_vector_of<int32_t>(values));
  return b.builder.getI64ArrayAttr(values);
}

/// An op whose result has the element type of its first operand.
template <class OpType, class... Attributes>
Tensor create(Builder &b, Value input, const Shape &shape, Attributes... attributes) {
  Type type = tensorType(shape, elementOf(input));
  return {b, OpType::create(b.builder, b.location, type, input, attributes...)};
}

SmallVector<Type> scalarTypes(ValueRange tensors) {
  SmallVector<Type> types;
  for (Value value : tensors)
    types.push_back(tensorType({}, elementOf(value)));
  return types;
}

void fill(Builder &b, Region &region, TypeRange arguments, Builder::Body body) {
  OpBuilder::InsertionGuard guard(b.builder);
  SmallVector<Location> locations(arguments.size(), b.location);
  Block *block = b.builder.createBlock(&region, {}, arguments, locations);
  YieldOp::create(b.builder, b.location, body(block->getArguments()));
}

/// The body takes one element of each of `tensors`, and then one of each again.
void fillCombiner(Builder &b, Region &region, ValueRange tensors, Builder::Body body) {
  SmallVector<Type> arguments = scalarTypes(tensors);
  arguments.append(scalarTypes(tensors));
  fill(b, region, arguments, body);
}

} // namespace

Attribute Builder::sizesAttr(const Shape &sizes) {
  if (!sizes.isStatic())
    return SizeListAttr::get(builder.getContext(), sizes);
  return builder.getDenseI64ArrayAttr(sizes.staticValues());
}

Tensor Builder::constant(ElementsAttr value) {
  return {*this, ConstantOp::create(builder, location, value.getType(), value)};
}

Tensor Builder::scalar(Type element, double value) {
  auto complex = dyn_cast<ComplexType>(element);
  Type part = complex ? complex.getElementType() : element;
  APInt bits = scalarBits(saturateTo(part, APFloat(value)));
  return scalar(element, bits.zext(info(element).bits));
}

Tensor Builder::scalar(Type element, const APInt &bits) {
  return constant(splatOf(tensorType({}, element), bits));
}

Tensor Builder::size(Size value, Type element) {
  if (value.isStatic() && element.isInteger())
    return scalar(element, APInt(64, value.staticValue(), true).trunc(info(element).bits));
  if (value.isStatic())
    return scalar(element, double(value.staticValue()));
  return {*this, SizeOp::create(builder, location, tensorType({}, element), value)};
}

Tensor Builder::iota(const Shape &shape, int64_t dim, Type element) {
  Type type = tensorType(shape, element);
  return {*this, ArangeOp::create(builder, location, type, 0, shape[dim], 1, dim)};
}

Tensor Builder::elementwise(EltwiseOpType kind, ValueRange operands, Type element) {
  Type operand = elementOf(operands.back());
  if (Type fixed = resultElementType(kind, operand))
    element = fixed;
  else if (element == operand)
    return {*this, operands.front()};
  OperationState state(location, "ttir." + std::string(info(kind).ttirName));
  state.addOperands(operands);
  // Operands that do not broadcast are left for the verifier to report.
  state.addTypes(tensorType(broadcastShape(operands).value_or(Shape()), element));
  return {*this, builder.create(state)->getResult(0)};
}

Tensor Builder::cast(Value input, Type element) {
  return elementwise(EltwiseOpType::Typecast, input, element);
}

Tensor Builder::clamp(Value input, TypedAttr min, TypedAttr max) {
  return create<ClampOp>(*this, input, shapeOf(input), min, max);
}

Tensor Builder::reshape(Value input, const Shape &shape) {
  if (shapeOf(input) == shape)
    return {*this, input};
  return create<ReshapeOp>(*this, input, shape, intList(*this, shape));
}

Tensor Builder::permute(Value input, Ints permutation) {
  if (llvm::is_sorted(permutation))
    return {*this, input};
  return create<PermuteOp>(*this, input, pick(shapeOf(input), permutation), sizesAttr(permutation));
}

Tensor Builder::broadcast(Value input, const Shape &shape) {
  input = reshape(input, withRank(shapeOf(input), shape.size()));
  if (shapeOf(input) == shape)
    return {*this, input};
  Shape repeats;
  for (auto [from, to] : llvm::zip(shapeOf(input), shape))
    repeats.push_back(from == to ? 1 : to);
  return create<BroadcastOp>(*this, input, shape, sizesAttr(repeats));
}

Tensor Builder::slice(Value input, const Shape &begins, const Shape &ends, Ints steps) {
  Shape shape = sliceShape(begins, ends, steps);
  if (shapeOf(input) == shape)
    return {*this, input};
  return create<SliceStaticOp>(*this, input, shape, intList(*this, begins), intList(*this, ends),
                               intList(*this, steps));
}

Tensor Builder::sliceDim(Value input, int64_t dim, Size begin, Size end) {
  Shape begins(rankOf(input), 0), ends(shapeOf(input));
  begins[dim] = begin;
  ends[dim] = end;
  return slice(input, begins, ends, Dims(rankOf(input), 1));
}

Tensor Builder::reverse(Value input, Ints dims) {
  if (allAre(pick(shapeOf(input), dims), 1))
    return {*this, input};
  return create<ReverseOp>(*this, input, shapeOf(input), sizesAttr(dims));
}

Tensor Builder::windows(Value input, const Shape &sizes, Ints strides, Ints dilations) {
  Shape shape = windowsShape(shapeOf(input), sizes, strides, dilations);
  if (allAre(sizes, 1))
    return reshape(slice(input, Shape(sizes.size(), 0), shapeOf(input), strides), shape);
  return create<WindowsOp>(*this, input, shape, sizesAttr(sizes), sizesAttr(strides),
                           sizesAttr(dilations));
}

Tensor Builder::pad(Value input, const Shape &low, const Shape &high, Value value) {
  Type element = elementOf(input);
  Shape shape, begins, ends, padding;
  for (auto [size, before, after] : llvm::zip(shapeOf(input), low, high)) {
    shape.push_back(before + size + after);
    // What is left of the input once negative counts have cut it, and the padding around that.
    begins.push_back(tenon::clamp(-before, 0, size));
    ends.push_back(tenon::clamp(size + after, begins.back(), size));
    padding.push_back(tenon::clamp(before, 0, shape.back()));
    padding.push_back(shape.back() - padding.back() - (ends.back() - begins.back()));
  }
  input = slice(input, begins, ends, Dims(shape.size(), 1));
  if (allAre(padding, 0))
    return {*this, input};
  auto padWith = [&](Value inner, TypedAttr filler) {
    return create<PadOp>(*this, inner, shape, sizesAttr(padding), filler);
  };
  TypedAttr zero = builder.getF32FloatAttr(0);
  ElementsAttr known = value ? splatValue(value) : nullptr;
  if (!value || (known && elementBits(known, 0).isZero()))
    return padWith(input, zero);
  if (known && !isa<ComplexType>(element))
    return padWith(input, scalarOf(element, elementBits(known, 0)));
  // The op holds only a real constant, so any other filler is selected by a padded mask.
  Value inside = padWith(broadcast(scalar(builder.getI1Type(), 1), shapeOf(input)), zero);
  return elementwise(EltwiseOpType::Where, {inside, padWith(input, zero), value});
}

Tensor Builder::padInterior(Value input, const Shape &low, const Shape &high, Ints interior,
                            Value value) {
  Shape after(high);
  for (auto [dim, gap] : llvm::enumerate(interior)) {
    Shape shape(shapeOf(input));
    if (gap == 0 || surely(shape[dim] <= 1))
      continue;
    // Follow every element with a gap, and take the last gap off again with the edges.
    Shape split(shape), none(shape.size() + 1, 0), gaps(none);
    split.insert(split.begin() + dim + 1, 1);
    gaps[dim + 1] = gap;
    Size count = shape[dim];
    shape[dim] = count * (gap + 1);
    input = reshape(pad(reshape(input, split), none, gaps, value), shape);
    Size gapsBetween = max(count - 1, 0);
    after[dim] -= (count - gapsBetween) * gap;
  }
  return pad(input, low, after, value);
}

Tensor Builder::concat(ValueRange inputs, int64_t dim) {
  if (inputs.size() == 1)
    return {*this, inputs.front()};
  Type type = tensorType(concatShape(inputs, dim), elementOf(inputs.front()));
  return {*this, ConcatOp::create(builder, location, type, inputs, static_cast<int32_t>(dim))};
}

Tensor Builder::gatherSlices(Value input, ValueRange starts, Ints dims, const Shape &sizes) {
  if (starts.empty())
    return slice(input, Shape(sizes.size(), 0), sizes, Dims(sizes.size(), 1));
  return create<GatherSlicesOp>(*this, input, gatherShape(starts, sizes), starts, sizesAttr(dims),
                                sizesAttr(sizes));
}

Tensor Builder::batchMatmul(Value lhs, Value rhs, Type element) {
  return dot(lhs, rhs, {0}, {2}, {0}, {1}, element);
}

Tensor Builder::dot(Value lhs, Value rhs, Ints lhsBatch, Ints lhsContract, Ints rhsBatch,
                    Ints rhsContract, Type element) {
  Shape shape = dotShape(shapeOf(lhs), shapeOf(rhs), lhsBatch, lhsContract, rhsBatch, rhsContract);
  return {*this, DotGeneralOp::create(builder, location, tensorType(shape, element), lhs, rhs,
                                      sizesAttr(lhsBatch), sizesAttr(lhsContract),
                                      sizesAttr(rhsBatch), sizesAttr(rhsContract))};
}

Tensor Builder::conv2d(Value input, Value weight, const SlidingWindow &window, int32_t groups) {
  Shape shape = window.resultShape(shapeOf(input), staticShapeOf(weight)[0]);
  return create<Conv2dOp>(*this, input, shape, weight, /*bias=*/Value(), sizesAttr(window.stride),
                          sizesAttr(window.padding), sizesAttr(window.dilation), groups);
}

Tensor Builder::maxPool2d(Value input, const SlidingWindow &window) {
  Shape shape = window.resultShape(shapeOf(input), shapeOf(input)[3]);
  return create<MaxPool2dOp>(*this, input, shape, sizesAttr(window.kernel),
                             sizesAttr(window.stride), sizesAttr(window.dilation),
                             sizesAttr(window.padding), /*ceil_mode=*/false,
                             /*flattened_compat_info=*/Attribute());
}

Tensor Builder::reduce(EltwiseOpType combiner, Value input, Ints dims) {
  if (dims.empty()) {
    Type element = elementOf(input);
    return elementwise(combiner, {input, scalar(element, identityBits(combiner, element))});
  }
  Shape shape = pick(shapeOf(input), otherDims(rankOf(input), dims));
  BoolAttr keep = builder.getBoolAttr(false);
  Attribute list = intList(*this, dims);
  switch (combiner) {
  case EltwiseOpType::Add:
    return create<SumOp>(*this, input, shape, keep, list);
  case EltwiseOpType::Multiply:
    return create<ProdOp>(*this, input, shape, keep, list);
  case EltwiseOpType::Maximum:
    return create<MaxOp>(*this, input, shape, keep, list);
  case EltwiseOpType::Minimum:
    return create<MinOp>(*this, input, shape, keep, list);
  default:
    llvm_unreachable("other combiners need a body");
  }
}

Builder::Values Builder::reduce(ValueRange inputs, ValueRange inits, Ints dims, Body body) {
  Dims ascending(dims);
  llvm::sort(ascending);
  SmallVector<Type> types;
  for (Value input : inputs)
    types.push_back(
        tensorType(pick(shapeOf(input), otherDims(rankOf(input), dims)), elementOf(input)));
  auto op = ReduceOp::create(builder, location, types, inputs, inits, sizesAttr(ascending));
  fillCombiner(*this, op.getBody(), inputs, body);
  return op.getResults();
}

Builder::Values Builder::scatterSlices(ValueRange inputs, ValueRange starts, ValueRange updates,
                                       Ints dims, Body body) {
  auto op = ScatterSlicesOp::create(builder, location, inputs.getTypes(), inputs, starts, updates,
                                    sizesAttr(dims));
  fillCombiner(*this, op.getBody(), inputs, body);
  return op.getResults();
}

Builder::Values Builder::sort(ValueRange inputs, int64_t dim, Body goesFirst) {
  auto op = SortOp::create(builder, location, inputs.getTypes(), inputs, dim);
  SmallVector<Type> arguments;
  for (Type type : scalarTypes(inputs))
    arguments.append(2, type);
  fill(*this, op.getBody(), arguments, goesFirst);
  return op.getResults();
}

Builder::Values Builder::whileLoop(ValueRange inits, Body cond, Body body) {
  auto op = WhileOp::create(builder, location, inits.getTypes(), inits);
  fill(*this, op.getCond(), inits.getTypes(), cond);
  fill(*this, op.getBody(), inits.getTypes(), body);
  return op.getResults();
}

Builder::Values Builder::caseOf(Value index, unsigned count,
                                llvm::function_ref<Values(unsigned)> branch) {
  // The result types are known only once a branch is built. Until then the branches hang in an op
  // without results, so that they can see the function around them.
  auto draft = CaseOp::create(builder, location, TypeRange(), index, count);
  for (Region &region : draft.getBranches())
    fill(*this, region, {}, [&](ValueRange) { return branch(region.getRegionNumber()); });
  TypeRange types = draft.getBranches().front().front().back().getOperandTypes();
  auto op = CaseOp::create(builder, location, types, index, count);
  for (auto [from, to] : llvm::zip(draft.getBranches(), op.getBranches()))
    to.takeBody(from);
  draft.erase();
  return op.getResults();
}

Lowered tryBuild(Operation *op, function_ref<Lowered()> build) {
  try {
    return build();
  } catch (const ArgumentError &error) {
    return op->emitOpError(error.what());
  } catch (const NeedsStaticSize &error) {
    return op->emitOpError(error.what());
  }
}

void eraseDeadOps(Block &block) {
  block.walk<WalkOrder::PostOrder, ReverseIterator>([](Operation *op) {
    if (isOpTriviallyDead(op))
      op->erase();
  });
}

} // namespace tenon::ttir
