#include "compiler/targets/cpu/emit/ElementEmitter.h"

#include "compiler/codegen/Scalar.h"
#include "compiler/codegen/View.h"
#include "compiler/support/Constants.h"
#include "compiler/ttir/transforms/Passes.h"

#include "mlir/Dialect/SCF/IR/SCF.h"
#include "llvm/ADT/TypeSwitch.h"

using namespace mlir;

namespace tenon::cpu {

void ElementEmitter::bind(Value tensor, const Buffer &buffer) {
  buffers[tensor] = buffer;
  known.clear();
  anchor = {};
}

Expr ElementEmitter::get(Value tensor, const Index &at, Lanes lanes) {
  if (tensor == anchor.tensor)
    return anchor.value;
  for (const Known &entry : llvm::reverse(known[tensor]))
    if (entry.at == at && entry.lanes == lanes && code.isInScope(entry.value))
      return entry.value;

  Expr value;
  if (auto buffer = buffers.find(tensor); buffer != buffers.end()) {
    if (!at.isUniform() && at.laneStep() != 1)
      ++gathers;
    value = buffer->second.load(indexer, at, lanes);
  } else {
    value = compute(tensor.getDefiningOp(), at, lanes);
  }
  known[tensor].push_back({at, lanes, value});
  return value;
}

Expr ElementEmitter::getOperand(OpOperand &operand, const Index &at, Lanes lanes) {
  Index source = viewOf(operand)->apply(indexer, at, lanes);
  return get(operand.get(), source, lanes);
}

Expr ElementEmitter::getPosition(Value tensor, const Index &at, Lanes lanes) {
  return toPosition(get(tensor, at, lanes), elementOf(tensor));
}

Exprs ElementEmitter::applyRegion(Region &region, ArrayRef<Expr> arguments, Lanes lanes) {
  return codegen::applyRegion(region, arguments,
                              [&](Value captured) { return get(captured, 0, lanes); });
}

void ElementEmitter::prefetch(Value tensor, const Index &at, const Index &bytes) {
  if (auto buffer = buffers.find(tensor); buffer != buffers.end()) {
    buffer->second.prefetch(indexer, at, bytes);
    return;
  }
  Operation *op = tensor.getDefiningOp();
  if (op->getNumOperands() != 1)
    return;
  if (std::optional<View> view = viewOf(op->getOpOperand(0)))
    prefetch(op->getOperand(0), view->apply(indexer, at), bytes);
}

void ElementEmitter::dryRun(function_ref<void(ElementEmitter &)> body) {
  auto holder = scf::IfOp::create(code, code.boolean(true).value, /*withElseRegion=*/false);
  {
    OpBuilder::InsertionGuard guard(code);
    code.setInsertionPointToStart(holder.thenBlock());
    ElementEmitter draft(code);
    draft.buffers = buffers;
    body(draft);
  }
  holder.erase();
}

Expr ElementEmitter::compute(Operation *op, const Index &at, Lanes lanes) {
  return llvm::TypeSwitch<Operation *, Expr>(op)
      .Case<ttir::ConstantOp, ttir::ArangeOp, ttir::SizeOp, ElementwiseOp, ttir::PadOp,
            ttir::ConcatOp, ttir::GatherSlicesOp, ttir::UnpackWeightsOp>(
          [&](auto known) { return compute(known, at, lanes); })
      .Default([&](Operation *view) { return getOperand(view->getOpOperand(0), at, lanes); });
}

/// Only a constant of one value is inlined.
Expr ElementEmitter::compute(ttir::ConstantOp op, const Index &, Lanes lanes) {
  Type type = code.vectorOf(registerType(elementOf(op)), lanes);
  return code.constant(type, elementBits(op.getValue(), 0));
}

Expr ElementEmitter::compute(ttir::ArangeOp op, const Index &at, Lanes lanes) {
  Shape strides(rankOf(op), 0);
  strides[op.getArangeDimension()] = 1;
  Index coordinate = View(shapeOf(op), strides).apply(indexer, at, lanes);
  Expr value = indexer.vector(coordinate, lanes);
  if (op.getStart() != 0 || op.getStep() != 1)
    value = value.resize(64, /*isSigned=*/true) * op.getStep() + op.getStart();
  return convert(value, value.element(), elementOf(op));
}

Expr ElementEmitter::compute(ttir::SizeOp op, const Index &, Lanes lanes) {
  Expr value = code.splat(code.size(op.getValue()), lanes);
  return convert(value, value.element(), elementOf(op));
}

/// The multiply that one instruction may compute together with `add`, or null.
ElementwiseOp ElementEmitter::fusableProduct(Operation *add) const {
  if (!add->hasAttr(ttir::mayFuseAttr) || add->getNumOperands() != 2)
    return nullptr;
  Value first = add->getOperand(0);
  auto product = first.getDefiningOp<ElementwiseOp>();
  if (!product || product.getKind() != EltwiseOpType::Multiply)
    return nullptr;
  bool isBroadcast = first.getType() != add->getResult(0).getType();
  return buffers.contains(first) || isBroadcast ? nullptr : product;
}

Expr ElementEmitter::compute(ElementwiseOp op, const Index &at, Lanes lanes) {
  auto read = [&](OpOperand &operand) { return getOperand(operand, at, lanes); };
  if (ElementwiseOp product = fusableProduct(op)) {
    Expr lhs = read(product->getOpOperand(0));
    Expr rhs = read(product->getOpOperand(1));
    Expr addend = read(op->getOpOperand(1));
    return lhs.fma(rhs, addend);
  }
  return scalarBody(op, llvm::map_to_vector(op->getOpOperands(), read));
}

/// For each lane, whether `position` lies in [0, size).
Expr ElementEmitter::isWithin(const Index &position, Size size, Lanes lanes) {
  if (position.isUniform())
    return code.splat(indexer.scalar(position).below(size), lanes);
  return indexer.vector(position, lanes, size).below(size);
}

/// A pad or a concat has elements even in a call where an operand has none, and must not be read.
Expr ElementEmitter::unlessEmpty(Value tensor, Lanes lanes, const APInt &otherwise,
                                 function_ref<Expr()> read) {
  Type type = code.vectorOf(registerType(elementOf(tensor)), lanes);
  auto ifNotEmpty = [&] {
    code.assumeNotEmpty(tensor);
    return Exprs{read()};
  };
  auto ifEmpty = [&] { return Exprs{code.constant(type, otherwise)}; };
  return code.choose(sizeOf(tensor) > 0, type, ifNotEmpty, ifEmpty).front();
}

Expr ElementEmitter::compute(ttir::PadOp op, const Index &at, Lanes lanes) {
  return unlessEmpty(op.getInput(), lanes, op.getValueBits(),
                     [&] { return readPadded(op, at, lanes); });
}

Expr ElementEmitter::readPadded(ttir::PadOp op, const Index &at, Lanes lanes) {
  Shape padding = op.getPadding();
  Shape inputShape = shapeOf(op.getInput());
  // From the last dimension, coordinates are divided off `rest` and added to `source`. A run of
  // dimensions without padding counts as one, of `unpadded` elements.
  Index rest = at;
  Index source;
  Size sourceStride = 1;
  Size unpadded = 1;
  Expr isInside; // Null while that is certain.
  for (int64_t dim = rankOf(op) - 1; dim >= 0; --dim) {
    Size size = inputShape[dim];
    if (size == shapeOf(op)[dim]) {
      unpadded *= size;
      continue;
    }
    auto [aboveRun, inRun] = indexer.divide(rest, unpadded, lanes);
    auto [outer, coordinate] = indexer.divide(aboveRun, shapeOf(op)[dim], lanes);
    Index position = coordinate - padding[2 * dim];
    if (!position.isWithin(size)) {
      Expr fits = isWithin(position, size, lanes);
      isInside = isInside.value ? isInside & fits : fits;
    }
    // Clamping spares the load its own check, but would scatter adjacent lanes.
    if (position.isUniform())
      position = indexer.clamp(position, size);
    source = (position * unpadded + inRun) * sourceStride + source;
    sourceStride *= unpadded * size;
    unpadded = 1;
    rest = outer;
  }
  Expr value = get(op.getInput(), rest * sourceStride + source, lanes);
  if (!isInside.value)
    return value;
  return isInside.select(value, code.constant(value.type(), op.getValueBits()));
}

Expr ElementEmitter::compute(ttir::ConcatOp op, const Index &at, Lanes lanes) {
  int64_t axis = op.getAxis();
  auto [rest, inner] = indexer.divide(at, stridesOf(op)[axis], lanes);
  auto [outer, along] = indexer.divide(rest, shapeOf(op)[axis], lanes);
  return concatenate(op.getInputs(), axis, {outer, along, inner}, lanes);
}

/// Lanes may lie before or after the axis. As a flat index they would be in another row, which a
/// slice would find by dividing each lane, and so gather. It is asked for the start of the axis
/// instead.
Expr ElementEmitter::getAlong(Value tensor, int64_t axis, const ConcatIndex &at, Lanes lanes) {
  Size stride = stridesOf(tensor)[axis];
  Index start = at.outer * shapeOf(tensor)[axis] * stride + at.inner;
  auto slice = tensor.getDefiningOp<ttir::SliceStaticOp>();
  if (!slice || buffers.contains(tensor))
    return get(tensor, start + at.along * stride, lanes);
  Index source = viewOf(slice->getOpOperand(0))->apply(indexer, start, lanes);
  Size step = stridesOf(slice.getInput())[axis] * slice.getStep()[axis];
  return get(slice.getInput(), source + at.along * step, lanes);
}

/// Chooses between the first input and the others: at compile time if the index's range allows,
/// else by a branch if all lanes agree, and else lane by lane.
Expr ElementEmitter::concatenate(ValueRange inputs, int64_t axis, const ConcatIndex &at,
                                 Lanes lanes) {
  Value first = inputs.front();
  Size size = shapeOf(first)[axis];
  auto fromFirst = [&] {
    return unlessEmpty(first, lanes, APInt::getZero(info(elementOf(first)).bits), [&] {
      Index along = at.along.isUniform() ? indexer.clamp(at.along, size) : at.along;
      return getAlong(first, axis, {at.outer, along, at.inner}, lanes);
    });
  };
  auto fromOthers = [&] {
    return concatenate(inputs.drop_front(), axis, {at.outer, at.along - size, at.inner}, lanes);
  };

  if (inputs.size() == 1 || surely(at.along.max() < size))
    return fromFirst();
  if (surely(at.along.min() >= size))
    return fromOthers();
  Type type = code.vectorOf(registerType(elementOf(first)), lanes);
  if (at.along.isUniform()) {
    Expr isInFirst = indexer.scalar(at.along).lt(size);
    return code.choose(
        isInFirst, type, [&] { return Exprs{fromFirst()}; },
        [&] { return Exprs{fromOthers()}; })[0];
  }
  // Adjacent lanes meet few of many inputs, so a branch passes over the rest.
  bool skipsInputs = inputs.size() > 2 && at.along.laneStep() == 1;
  auto readIf = [&](Expr isMet, function_ref<Expr()> read) {
    return code.choose(
        isMet, type, [&] { return Exprs{read()}; }, [&] { return Exprs{code.zero(type)}; })[0];
  };
  Expr ifFirst = skipsInputs ? readIf(indexer.scalar(at.along).lt(size), fromFirst) : fromFirst();
  Expr ifOthers = skipsInputs ? readIf(indexer.scalar(at.along + lanes.most).gt(size), fromOthers)
                              : fromOthers();
  Expr isInFirst = indexer.vector(at.along, lanes, size).lt(size);
  return isInFirst.select(ifFirst, ifOthers);
}

Expr ElementEmitter::compute(ttir::GatherSlicesOp op, const Index &at, Lanes lanes) {
  Shape sizes = op.getSizes();
  Shape strides = stridesOf(op.getInput());
  auto [slice, within] = indexer.divide(at, sizes.product(), lanes);
  Index source = View(sizes, strides).apply(indexer, within, lanes);
  // If all lanes are in one slice, its start is a scalar, and they may still be adjacent.
  bool isOneSlice = slice.isUniform();
  for (auto [starts, dim] : llvm::zip(op.getStarts(), op.getDims())) {
    Size lastStart = shapeOf(op.getInput())[dim] - sizes[dim];
    Expr start = getPosition(starts, slice, isOneSlice ? Lanes(1) : lanes);
    start = start.atLeast(0).atMost(lastStart);
    if (isOneSlice)
      start = code.firstLane(start);
    source = Index(start, lastStart + 1) * strides[dim] + source;
  }
  return get(op.getInput(), source, lanes);
}

Expr ElementEmitter::compute(ttir::UnpackWeightsOp op, const Index &at, Lanes lanes) {
  Size panels = shapeOf(op.getWords())[1], width = shapeOf(op.getWords())[3];
  auto [row, column] = indexer.divide(at, shapeOf(op)[2], lanes);
  auto [batch, k] = indexer.divide(row, shapeOf(op)[1], lanes);
  auto [panel, columnInPanel] = indexer.divide(column, width, lanes);
  auto getPacked = [&](Value tensor, const Index &alongK) {
    Index packedRow = (batch * panels + panel) * shapeOf(tensor)[2] + alongK;
    return get(tensor, packedRow * width + columnInPanel, lanes);
  };

  int64_t bits = op.getBits();
  auto [word, place] = indexer.divide(k, ttir::codesPerWord(bits), lanes);
  auto [half, byte] = indexer.divide(place, 4, lanes);
  Expr shift = indexer.vector(byte * 8 + half * 4, lanes).resize(32);
  Expr stored = (getPacked(op.getWords(), word) >> shift) & ((1 << bits) - 1);
  Expr weight = stored - ttir::halfRange(bits);

  Size span = roundUp(shapeOf(op)[1], ttir::groupSize) / shapeOf(op.getScales())[2];
  Index group = indexer.divide(k, span, lanes).quotient;
  if (op.getZeros())
    weight = weight - getPacked(op.getZeros(), group).resize(32, /*isSigned=*/true);
  Type f32 = code.getF32Type();
  Expr scale = convert(getPacked(op.getScales(), group), elementOf(op.getScales()), f32);
  return convert(convert(weight, code.getI32Type(), f32) * scale, f32, elementOf(op));
}

} // namespace tenon::cpu
