#include "compiler/targets/cpu/emit/ElementEmitter.h"

#include "compiler/codegen/Convert.h"
#include "compiler/codegen/Scalar.h"
#include "compiler/codegen/View.h"
#include "compiler/support/Constants.h"
#include "compiler/ttir/transforms/Passes.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/LLVMIR/LLVMDialect.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "llvm/ADT/TypeSwitch.h"

using namespace mlir;

namespace tenon::cpu {

void Elements::bind(Value tensor, const Buffer &buffer) {
  buffers[tensor] = buffer;
  known.clear();
  pinned = {};
}

Expr Elements::get(Value tensor, const Index &at, int lanes) {
  if (tensor == pinned.first)
    return pinned.second;
  for (const Known &entry : llvm::reverse(known[tensor]))
    if (entry.at == at && entry.lanes == lanes && code.reaches(entry.value))
      return entry.value;

  Expr value;
  if (auto buffer = buffers.find(tensor); buffer != buffers.end()) {
    gathers += !at.isUniform() && at.laneStep() != 1;
    value = buffer->second.load(indexer, at, lanes);
  } else {
    value = compute(tensor.getDefiningOp(), at, lanes);
  }
  known[tensor].push_back({at, lanes, value});
  return value;
}

Expr Elements::getPosition(Value tensor, const Index &at, int lanes) {
  Expr position = convert(get(tensor, at, lanes), elementOf(tensor), code.getI64Type());
  return elementOf(tensor).isUnsignedInteger(64) ? position.apply<arith::MinUIOp>(INT64_MAX)
                                                 : position;
}

/// The multiply that one instruction may compute together with `add`, or null.
ElementwiseOp Elements::fusableProduct(Operation *add) const {
  auto product = add->getOperand(0).getDefiningOp<ElementwiseOp>();
  bool fuses = add->hasAttr(ttir::mayFuseAttr) && add->getNumOperands() == 2 && product &&
               product.getKind() == EltwiseOpType::Multiply &&
               !buffers.contains(add->getOperand(0)) &&
               add->getOperand(0).getType() == add->getResult(0).getType();
  return fuses ? product : nullptr;
}

Expr Elements::compute(Operation *op, const Index &at, int lanes) {
  return llvm::TypeSwitch<Operation *, Expr>(op)
      .Case<ttir::ArangeOp, ttir::PadOp, ttir::ConcatOp, ttir::GatherSlicesOp>(
          [&](auto op) { return compute(op, at, lanes); })
      .Case([&](ttir::ConstantOp splat) {
        return code.constant(code.vectorOf(registerType(elementOf(splat)), lanes),
                             elementBits(splat.getValue(), 0));
      })
      .Default([&](Operation *op) {
        auto read = [&](OpOperand &operand) {
          return get(operand.get(), viewOf(operand)->apply(indexer, at, lanes), lanes);
        };
        if (ElementwiseOp product = fusableProduct(op))
          return read(product->getOpOperand(0))
              .fma(read(product->getOpOperand(1)), read(op->getOpOperand(1)));
        Exprs operands = llvm::map_to_vector(op->getOpOperands(), read);
        auto elementwise = dyn_cast<ElementwiseOp>(op);
        return elementwise ? scalarBody(elementwise, operands) : operands.front();
      });
}

Expr Elements::compute(ttir::ArangeOp op, const Index &at, int lanes) {
  Shape strides(rankOf(op), 0);
  strides[op.getArangeDimension()] = 1;
  Index position = View(shapeOf(op), strides).apply(indexer, at, lanes);
  Expr count = indexer.vector(position, lanes);
  if (op.getStart() != 0 || op.getStep() != 1)
    count = count.resize(64, /*isSigned=*/true) * op.getStep() + op.getStart();
  return convert(count, count.element(), elementOf(op));
}

Expr Elements::compute(ttir::PadOp op, const Index &at, int lanes) {
  Shape padding = op.getPadding();
  ArrayRef<int64_t> sizes = shapeOf(op.getInput());
  Index rest = at, source;
  Expr isInside;
  int64_t stride = 1, untouched = 1;
  for (int64_t dim = rankOf(op) - 1; dim >= 0; --dim) {
    if (sizes[dim] == shapeOf(op)[dim]) {
      untouched *= sizes[dim];
      continue;
    }
    auto [outer, inner] = indexer.divide(rest, untouched, lanes);
    Index position;
    std::tie(rest, position) = indexer.divide(outer, shapeOf(op)[dim], lanes);
    position = position - padding[2 * dim];
    if (!position.isWithin(sizes[dim])) {
      Expr fits = position.isUniform()
                      ? code.splat(indexer.scalar(position).below(sizes[dim]), lanes)
                      : indexer.vector(position, lanes, sizes[dim]).below(sizes[dim]);
      isInside = isInside.value ? isInside & fits : fits;
    }
    // Clamping spares the load its own check, but would scatter adjacent lanes.
    if (position.isUniform())
      position = indexer.clamp(position, sizes[dim]);
    source = (position * untouched + inner) * stride + source;
    stride *= std::exchange(untouched, 1) * sizes[dim];
  }
  Expr value = get(op.getInput(), rest * stride + source, lanes);
  return isInside.value ? isInside.select(value, code.constant(value.type(), op.getValueBits()))
                        : value;
}

Expr Elements::compute(ttir::ConcatOp op, const Index &at, int lanes) {
  int64_t axis = op.getAxis();
  auto [rest, inner] = indexer.divide(at, stridesOf(op)[axis], lanes);
  auto [outer, position] = indexer.divide(rest, shapeOf(op)[axis], lanes);
  return concatenate(op.getInputs(), axis, outer, position, inner, lanes);
}

Expr Elements::concatenate(ValueRange inputs, int64_t axis, const Index &outer,
                           const Index &position, const Index &inner, int lanes) {
  Value input = inputs.front();
  int64_t size = shapeOf(input)[axis];
  auto first = [&]() -> Exprs {
    Index own = position.isUniform() ? indexer.clamp(position, size) : position;
    return {get(input, (outer * size + own) * stridesOf(input)[axis] + inner, lanes)};
  };
  auto others = [&]() -> Exprs {
    return {concatenate(inputs.drop_front(), axis, outer, position - size, inner, lanes)};
  };
  if (inputs.size() == 1 || position.max() < size)
    return first()[0];
  if (position.min() >= size)
    return others()[0];
  if (position.isUniform())
    return code.choose(indexer.scalar(position).lt(size),
                       code.vectorOf(registerType(elementOf(input)), lanes), first, others)[0];
  Expr ifFirst = first()[0], otherwise = others()[0];
  return indexer.vector(position, lanes, size).lt(size).select(ifFirst, otherwise);
}

Expr Elements::compute(ttir::GatherSlicesOp op, const Index &at, int lanes) {
  Shape sizes = op.getSizes(), strides = stridesOf(op.getInput());
  auto [slice, within] = indexer.divide(at, llvm::product_of(sizes), lanes);
  Index source = View(sizes, strides).apply(indexer, within, lanes);
  for (auto [starts, dim] : llvm::zip(op.getStarts(), op.getDims())) {
    int64_t last = shapeOf(op.getInput())[dim] - sizes[dim];
    Expr start = getPosition(starts, slice, slice.isUniform() ? 1 : lanes).atLeast(0).atMost(last);
    source =
        Index(slice.isUniform() ? code.firstLane(start) : start, last + 1) * strides[dim] + source;
  }
  return get(op.getInput(), source, lanes);
}

Exprs Elements::run(Region &body, ArrayRef<Expr> arguments, int lanes) {
  DenseMap<Value, Expr> values;
  for (auto [parameter, argument] : llvm::zip_equal(body.getArguments(), arguments))
    values[parameter] = argument;
  auto operandsOf = [&](Operation *op) -> Exprs {
    return llvm::map_to_vector(op->getOperands(), [&](Value operand) {
      return values.contains(operand) ? values[operand] : get(operand, 0, lanes);
    });
  };
  for (ElementwiseOp op : body.getOps<ElementwiseOp>()) {
    Expr value = scalarBody(op, operandsOf(op));
    values[op->getResult(0)] = value;
  }
  return operandsOf(body.front().getTerminator());
}

void Elements::prefetch(Value tensor, const Index &at, const Index &bytes) {
  if (auto buffer = buffers.find(tensor); buffer != buffers.end())
    return buffer->second.prefetch(indexer, at, bytes);
  Operation *op = tensor.getDefiningOp();
  if (op->getNumOperands() == 1)
    if (std::optional<View> view = viewOf(op->getOpOperand(0)))
      prefetch(op->getOperand(0), view->apply(indexer, at), bytes);
}

void Elements::sketch(function_ref<void(Elements &)> body) {
  auto holder = scf::IfOp::create(code, code.constant(code.getBoolAttr(true)).value,
                                  /*withElseRegion=*/false);
  {
    OpBuilder::InsertionGuard guard(code);
    code.setInsertionPointToStart(holder.thenBlock());
    Elements draft(code);
    draft.buffers = buffers;
    body(draft);
  }
  holder.erase();
}

Index Elements::unknown(int64_t count) {
  return {LLVM::UndefOp::create(code, code.getI64Type()), count};
}

void Elements::refine(MutableArrayRef<Axes> spaces, Trial body) {
  for (bool changed = true; std::exchange(changed, false);)
    sketch([&](Elements &draft) {
      SmallVector<Index> flat(spaces.size());
      for (auto [axes, index] : llvm::zip(spaces, flat))
        for (int64_t extent : axes)
          index = index * extent + unknown(extent);
      body(draft, flat);
      for (auto [axes, index] : llvm::zip(spaces, flat)) {
        if (index.terms.empty())
          continue;
        axes.clear();
        for (const Index::Term &term : index.terms) {
          int64_t inner = draft.indexer.splits.lookup(term.variable);
          llvm::append_range(axes,
                             inner ? Axes{(term.max + 1) / inner, inner} : Axes{term.max + 1});
          changed |= inner != 0;
        }
      }
    });
}

int Elements::countGathers(ArrayRef<Axes> spaces, size_t alongSpace, int lanes, Trial body) {
  int count = 0;
  sketch([&](Elements &draft) {
    SmallVector<Index> flat(spaces.size());
    for (auto [space, axes] : llvm::enumerate(spaces))
      for (auto [axis, extent] : llvm::enumerate(axes)) {
        bool hasLanes = space == alongSpace && axis + 1 == axes.size();
        flat[space] =
            flat[space] * extent +
            (hasLanes ? unknown(extent / lanes) * lanes + Index::lane(lanes) : unknown(extent));
      }
    body(draft, flat);
    count = draft.gathers;
  });
  return count;
}

} // namespace tenon::cpu
