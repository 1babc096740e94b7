#include "compiler/targets/linalg/FromTTIR.h"

#include "compiler/codegen/Scalar.h"
#include "compiler/support/Constants.h"
#include "compiler/targets/linalg/Generic.h"
#include "compiler/targets/linalg/MathOps.h"
#include "compiler/ttir/ir/Ops.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Linalg/IR/Linalg.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "mlir/IR/DialectResourceBlobManager.h"

using namespace mlir;

namespace tenon::linalg {
namespace {

using codegen::convert;
using ttir::Ints;

template <class... Ops>
struct OpList {
  static bool contains(Operation *op) { return isa<Ops...>(op); }
  static Values visit(Operation *op, auto visitor) {
    return TypeSwitch<Operation *, Values>(op).template Case<Ops...>(visitor);
  }
};

/// The ops that have an overload of `Lowering::lower`.
using Lowerable =
    OpList<ttir::ConstantOp, ttir::ArangeOp, ElementwiseOp, ttir::ReshapeOp, ttir::PermuteOp,
           ttir::BroadcastOp, ttir::SliceStaticOp, ttir::ReverseOp, ttir::WindowsOp, ttir::PadOp,
           ttir::ConcatOp, ttir::GatherSlicesOp, ttir::DotGeneralOp, ttir::ReductionOp,
           ttir::ReduceOp, ttir::ScatterSlicesOp, ttir::WhileOp, ttir::CaseOp>;

/// The coordinates of a flat, row-major position in `shape`.
Exprs coordinatesOf(Expr flat, Ints shape) {
  Exprs coordinates(shape.size());
  for (auto [size, coordinate] : llvm::reverse(llvm::zip(shape, coordinates))) {
    coordinate = flat.apply<arith::RemSIOp>(size);
    flat = flat / size;
  }
  return coordinates;
}

/// Writes a new body beside the old one. The ops that it reads keep their TTIR types, which say
/// what is unsigned.
class Lowering {
public:
  explicit Lowering(MLIRContext *context) : b(UnknownLoc::get(context), context) {}

  void lowerFunction(func::FuncOp function) {
    Block &old = function.front();
    Block *body = b.createBlock(&function.getBody());
    for (BlockArgument argument : old.getArguments())
      body->addArgument(signless(argument.getType()), argument.getLoc());
    Values results = lowerBlock(old, body->getArguments());
    func::ReturnOp::create(b, results);
    old.erase();
    function.setType(b.getFunctionType(body->getArgumentTypes(), TypeRange(results)));
  }

private:
  /// Gives what the block's terminator does.
  Values lowerBlock(Block &block, ValueRange arguments) {
    mapping.map(block.getArguments(), arguments);
    for (Operation &op : block.without_terminator()) {
      b.setLoc(op.getLoc());
      Values results = Lowerable::visit(&op, [&](auto known) { return Values{lower(known)}; });
      mapping.map(op.getResults(), results);
    }
    return allLowered(block.getTerminator()->getOperands());
  }

  Value lowered(Value tensor) { return mapping.lookup(tensor); }
  Values allLowered(ValueRange tensors) {
    return llvm::map_to_vector(tensors, [&](Value tensor) { return lowered(tensor); });
  }

  /// Each of `tensors`, read at the same place.
  SmallVector<Input> inputsAt(ValueRange tensors, const Access &access) {
    return llvm::map_to_vector(tensors,
                               [&](Value tensor) { return Input{lowered(tensor), access}; });
  }

  Input broadcastTo(Value result, Value tensor) {
    Access access;
    int64_t dim = rankOf(result) - rankOf(tensor);
    for (int64_t size : staticShapeOf(tensor)) {
      bool isRepeated = size != staticShapeOf(result)[dim];
      access.push_back(isRepeated ? b.getAffineConstantExpr(0) : b.getAffineDimExpr(dim));
      ++dim;
    }
    return {lowered(tensor), access};
  }

  SmallVector<OpFoldResult> asIndices(Ints values) {
    return getAsIndexOpFoldResult(b.getContext(), values);
  }

  Exprs applyRegion(Code &code, Region &region, ArrayRef<Expr> arguments) {
    return codegen::applyRegion(region, arguments, [&](Value captured) {
      if (ElementsAttr splat = ttir::splatValue(captured))
        return code.constant(codegen::registerType(elementOf(captured)), elementBits(splat, 0));
      return extract(code, lowered(captured), {});
    });
  }

  //===--- Sources and elementwise ops ---===//

  Value lower(ttir::ConstantOp op) {
    auto type = cast<ShapedType>(signless(op.getType()));
    if (auto resource = dyn_cast<DenseResourceElementsAttr>(op.getValue()))
      return arith::ConstantOp::create(
          b, DenseResourceElementsAttr::get(type, resource.getRawHandle()));
    auto dense = cast<DenseElementsAttr>(op.getValue());
    return arith::ConstantOp::create(b, dense.bitcast(type.getElementType()));
  }

  Value lower(ttir::ArangeOp op) {
    return b.map(typeOf(op), {}, [&](Code &code, ArrayRef<Expr>) {
      Expr value = loopCounter(code, op.getArangeDimension()) * op.getStep() + op.getStart();
      return convert(value, value.element(), elementOf(op));
    });
  }

  Value lower(ElementwiseOp op) {
    Value result = op->getResult(0);
    SmallVector<Input> inputs;
    for (Value operand : op->getOperands())
      inputs.push_back(broadcastTo(result, operand));
    return b.map(typeOf(result), inputs, [&](Code &, ArrayRef<Expr> operands) {
      return codegen::scalarBody(op, operands);
    });
  }

  //===--- Data movement ---===//

  /// Collapses to one dimension, or to none for a result of rank 0, and expands from there.
  Value lower(ttir::ReshapeOp op) {
    Value value = lowered(op.getInput());
    bool hasRankZero = rankOf(op) == 0 || rankOf(value) == 0;
    auto oneGroupOf = [&](Value tensor) -> SmallVector<ReassociationIndices> {
      if (hasRankZero)
        return {};
      return {llvm::to_vector<2>(llvm::seq(rankOf(tensor)))};
    };
    int64_t collapsedRank = std::min<int64_t>(rankOf(op), 1);
    if (rankOf(value) > collapsedRank)
      value = tensor::CollapseShapeOp::create(b, value, oneGroupOf(value));
    if (rankOf(op) > rankOf(value))
      value = tensor::ExpandShapeOp::create(b, signless(op.getType()), value, oneGroupOf(op));
    return value;
  }

  Value lower(ttir::PermuteOp op) {
    auto transpose = mlir::linalg::TransposeOp::create(b, lowered(op.getInput()),
                                                       b.empty(typeOf(op)), op.getPermutation());
    return transpose->getResult(0);
  }

  Value lower(ttir::BroadcastOp op) { return b.copy(typeOf(op), broadcastTo(op, op.getInput())); }

  Value lower(ttir::SliceStaticOp op) {
    return tensor::ExtractSliceOp::create(b, lowered(op.getInput()),
                                          asIndices(op.getBegins().staticValues()),
                                          asIndices(staticShapeOf(op)), asIndices(op.getStep()));
  }

  Value lower(ttir::ReverseOp op) {
    Access access = b.firstCounters(rankOf(op));
    for (int64_t dim : op.getDimensions())
      access[dim] = staticShapeOf(op)[dim] - 1 - access[dim];
    return b.copy(typeOf(op), {lowered(op.getInput()), access});
  }

  Value lower(ttir::WindowsOp op) {
    int64_t rank = rankOf(op.getInput());
    Access access;
    for (auto [dim, stride, dilation] : llvm::enumerate(op.getStrides(), op.getDilations())) {
      AffineExpr window = b.getAffineDimExpr(dim);
      AffineExpr withinWindow = b.getAffineDimExpr(rank + dim);
      access.push_back(window * stride + withinWindow * dilation);
    }
    return b.copy(typeOf(op), {lowered(op.getInput()), access});
  }

  Value lower(ttir::PadOp op) {
    Dims padding = op.getPadding().staticValues();
    Dims low, high;
    for (int64_t dim : llvm::seq(rankOf(op))) {
      low.push_back(padding[2 * dim]);
      high.push_back(padding[2 * dim + 1]);
    }
    Value filler =
        arith::ConstantOp::create(b, scalarOf(signless(elementOf(op)), op.getValueBits()));
    return tensor::PadOp::create(b, signless(op.getType()), lowered(op.getInput()), asIndices(low),
                                 asIndices(high), filler);
  }

  Value lower(ttir::ConcatOp op) {
    return tensor::ConcatOp::create(b, op.getAxis(), allLowered(op.getInputs()));
  }

  Value lower(ttir::GatherSlicesOp op) {
    Dims sizes = op.getSizes().staticValues();
    int64_t batchRank = rankOf(op) - std::ssize(sizes);
    auto inputs = inputsAt(op.getStarts(), b.firstCounters(batchRank));
    return b.map(typeOf(op), inputs, [&](Code &code, ArrayRef<Expr> starts) {
      Exprs source;
      for (int64_t loop : llvm::seq(batchRank, rankOf(op)))
        source.push_back(loopCounter(code, loop));
      for (auto [start, tensor, dim] : llvm::zip(starts, op.getStarts(), op.getDims())) {
        int64_t lastStart = staticShapeOf(op.getInput())[dim] - sizes[dim];
        Expr position = codegen::toPosition(start, elementOf(tensor));
        source[dim] = source[dim] + position.atLeast(0).atMost(lastStart);
      }
      return extract(code, lowered(op.getInput()), source);
    });
  }

  /// Linalg cannot write where a tensor says, so this is one loop over the updates.
  Values lower(ttir::ScatterSlicesOp op) {
    Code code(b.getBlock(), b.getLoc(), portableOps());
    Exprs inputs = code.wrap(allLowered(op.getInputs()));
    int64_t count = staticSizeOf(op.getUpdates().front());
    Exprs results = code.loop(
        code.integer(0), code.integer(count), inputs,
        [&](Expr number, const Exprs &tensors) { return scatterOne(op, number, tensors); });
    return llvm::to_vector_of<Value>(results);
  }

  /// Gives `tensors` with the update of this flat `number` combined into them, if it lies inside.
  Exprs scatterOne(ttir::ScatterSlicesOp op, Expr number, const Exprs &tensors) {
    Code &code = *number.code;
    Ints limits = staticShapeOf(op.getResult(0));
    Exprs source = coordinatesOf(number, staticShapeOf(op.getUpdates().front()));
    ArrayRef<Expr> slice = ArrayRef(source).drop_back(limits.size());
    Exprs target(ArrayRef(source).take_back(limits.size()));
    Expr isInside = code.boolean(true);
    for (auto [starts, dim] : llvm::zip(op.getStarts(), op.getDims())) {
      Expr start = extract(code, lowered(starts), slice);
      target[dim] = target[dim] + codegen::toPosition(start, elementOf(starts));
      isInside = isInside & target[dim].below(limits[dim]);
    }

    auto update = [&] {
      Exprs arguments;
      for (Expr tensor : tensors)
        arguments.push_back(extract(code, tensor, target));
      for (Value updates : op.getUpdates())
        arguments.push_back(extract(code, lowered(updates), source));
      Exprs combined = applyRegion(code, op.getBody(), arguments);
      Exprs updated;
      for (auto [element, tensor] : llvm::zip(combined, tensors))
        updated.push_back(insert(element, tensor, target));
      return updated;
    };
    auto types = llvm::map_to_vector(tensors, [](Expr tensor) { return tensor.type(); });
    return code.choose(isInside, types, update, [&] { return tensors; });
  }

  //===--- Contractions and reductions ---===//

  /// Every dot is a batched matmul by now.
  Value lower(ttir::DotGeneralOp op) {
    constexpr int64_t batch = 0, m = 1, n = 2, k = 3, loops = 4;
    Type element = elementOf(op);
    Type wide = codegen::accumulatorType(element);
    auto widen = [&](Expr value, Value tensor) {
      return convert(convert(value, elementOf(tensor), element), element, wide);
    };
    auto product = [&](Code &, ArrayRef<Expr> factors) {
      Expr lhs = widen(factors[0], op.getLhs());
      Expr rhs = widen(factors[1], op.getRhs());
      return codegen::scalarBody(EltwiseOpType::Multiply, wide, {lhs, rhs});
    };
    Input lhs{lowered(op.getLhs()), b.counters({batch, m, k})};
    Input rhs{lowered(op.getRhs()), b.counters({batch, k, n})};
    return b.reduce(typeOf(op), EltwiseOpType::Add, loops, {lhs, rhs}, b.counters({batch, m, n}),
                    product);
  }

  Value lower(ttir::ReductionOp op) {
    Value input = op->getOperand(0);
    Value result = op->getResult(0);
    int64_t rank = rankOf(input);
    Access kept = b.counters(ttir::otherDims(rank, op.getDims()));
    if (rankOf(result) == rank)
      for (int64_t dim : op.getDims())
        kept.insert(kept.begin() + dim, b.getAffineConstantExpr(0));
    Type element = elementOf(input);
    auto widen = [&](Code &, ArrayRef<Expr> elements) {
      return convert(elements[0], element, codegen::accumulatorType(element));
    };
    auto inputs = inputsAt(input, b.firstCounters(rank));
    return b.reduce(typeOf(result), op.getCombiner(), rank, inputs, kept, widen);
  }

  Values lower(ttir::ReduceOp op) {
    Values starts;
    for (auto [result, init] : llvm::zip(op.getResults(), op.getInits()))
      starts.push_back(b.copy(typeOf(result), {lowered(init), {}}));
    int64_t rank = rankOf(op.getInputs().front());
    auto inputs = inputsAt(op.getInputs(), b.firstCounters(rank));
    Access kept = b.counters(ttir::otherDims(rank, op.getDims()));
    auto combine = [&](Code &code, const Exprs &elements, const Exprs &totals) {
      Exprs arguments = totals;
      arguments.append(elements);
      return applyRegion(code, op.getBody(), arguments);
    };
    return b.generic(rank, inputs, starts, kept, combine);
  }

  //===--- Control flow ---===//

  Value onlyElement(Value tensor) {
    Value zero = arith::ConstantIndexOp::create(b, 0);
    return tensor::ExtractOp::create(b, tensor, Values(rankOf(tensor), zero));
  }

  Values lower(ttir::WhileOp op) {
    Values inits = allLowered(op.getInits());
    auto loop = scf::WhileOp::create(b, TypeRange(inits), inits, nullptr, nullptr);
    OpBuilder::InsertionGuard guard(b);
    b.setInsertionPointToEnd(loop.getBeforeBody());
    Value condition = lowerBlock(op.getCond().front(), loop.getBeforeArguments()).front();
    scf::ConditionOp::create(b, onlyElement(condition), loop.getBeforeArguments());
    b.setInsertionPointToEnd(loop.getAfterBody());
    Values next = lowerBlock(op.getBody().front(), loop.getAfterArguments());
    scf::YieldOp::create(b, next);
    return loop.getResults();
  }

  /// The branches from `first` on, as a chain of scf.if: MLIR 22 bufferizes the results of
  /// scf.index_switch wrongly.
  Values lower(ttir::CaseOp op, unsigned first = 0) {
    Block &branch = op->getRegion(first).front();
    if (first + 1 == op->getNumRegions())
      return lowerBlock(branch, {});
    Value index = onlyElement(lowered(op.getIndex()));
    Value number = arith::ConstantIntOp::create(b, first, 32);
    Value isTaken = arith::CmpIOp::create(b, arith::CmpIPredicate::eq, index, number);
    auto choice = scf::IfOp::create(b, llvm::map_to_vector(op.getResultTypes(), signless), isTaken,
                                    /*addThenBlock=*/true, /*addElseBlock=*/true);
    OpBuilder::InsertionGuard guard(b);
    b.setInsertionPointToEnd(choice.thenBlock());
    scf::YieldOp::create(b, lowerBlock(branch, {}));
    b.setInsertionPointToEnd(choice.elseBlock());
    scf::YieldOp::create(b, lower(op, first + 1));
    return choice.getResults();
  }

  GenericBuilder b;
  IRMapping mapping;
};

} // namespace

bool isLowerable(Operation *op) { return Lowerable::contains(op); }

void lowerFunction(func::FuncOp function) {
  Lowering(function.getContext()).lowerFunction(function);
}

} // namespace tenon::linalg
