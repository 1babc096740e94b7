#include "compiler/codegen/Convert.h"
#include "compiler/codegen/Scalar.h"
#include "compiler/support/Constants.h"
#include "compiler/support/Pass.h"
#include "compiler/targets/linalg/Passes.h"
#include "compiler/ttir/ir/Shapes.h"
#include "compiler/ttir/transforms/Passes.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Linalg/IR/Linalg.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "mlir/IR/DialectResourceBlobManager.h"
#include "mlir/Transforms/Passes.h"

using namespace mlir;

namespace tenon::linalg {
namespace {

using cpu::Code;
using cpu::Expr;
using cpu::Exprs;
using ttir::Ints;
using Values = SmallVector<Value>;

template <class... Ops>
struct OpList {
  static bool contains(Operation *op) { return isa<Ops...>(op); }
  static Values visit(Operation *op, auto visitor) {
    return TypeSwitch<Operation *, Values>(op).template Case<Ops...>(visitor);
  }
};

/// The ops that have a form in Linalg. Any other is refused.
using Lowerable =
    OpList<ttir::ConstantOp, ttir::ArangeOp, ElementwiseOp, ttir::ReshapeOp, ttir::PermuteOp,
           ttir::BroadcastOp, ttir::SliceStaticOp, ttir::ReverseOp, ttir::WindowsOp, ttir::PadOp,
           ttir::ConcatOp, ttir::GatherSlicesOp, ttir::DotGeneralOp, ttir::ReductionOp,
           ttir::ReduceOp, ttir::ScatterSlicesOp, ttir::WhileOp, ttir::CaseOp>;

Type signless(Type type) {
  if (auto tensor = dyn_cast<RankedTensorType>(type))
    return tensor.clone(signless(tensor.getElementType()));
  return type.isInteger() ? cpu::registerType(type) : type;
}

/// Writes each op's replacement in front of it. The ops that it reads keep their TTIR types, which
/// say what is unsigned.
class Lowering {
public:
  explicit Lowering(MLIRContext *context) : b(UnknownLoc::get(context), context) {
    target.features = {"f16c"}; // Leaves f16 to arith's conversions.
  }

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
  Values lowerBlock(Block &block, ValueRange arguments) {
    lowered.map(block.getArguments(), arguments);
    for (Operation &op : block.without_terminator()) {
      b.setLoc(op.getLoc());
      Values results = Lowerable::visit(&op, [&](auto known) { return Values{lower(known)}; });
      lowered.map(op.getResults(), results);
    }
    return all(block.back().getOperands());
  }

  Values all(ValueRange sources) {
    return llvm::map_to_vector(sources, [&](Value source) { return lowered.lookup(source); });
  }

  //===--- Elements ---===//

  static Expr toRegister(Code &code, Value element) {
    return Expr(code, element).fromBits(cpu::registerType(element.getType()));
  }
  static Value toElement(Expr value, Value tensor) {
    return value.fromBits(signless(elementOf(tensor)));
  }
  static Expr toPosition(Expr value, Type element) {
    Expr position = cpu::convert(value, element, value.code->getI64Type());
    return element.isUnsignedInteger(64) ? position.apply<arith::MinUIOp>(INT64_MAX) : position;
  }
  static Expr counter(Code &code, int64_t dim) {
    return Expr(code, mlir::linalg::IndexOp::create(code, dim))
        .as<arith::IndexCastOp>(code.getI64Type());
  }
  static Values toIndices(Code &code, ArrayRef<Expr> positions) {
    return llvm::map_to_vector(positions, [&](Expr position) -> Value {
      return position.as<arith::IndexCastOp>(code.getIndexType());
    });
  }
  static Expr extract(Code &code, Value tensor, ArrayRef<Expr> positions) {
    return toRegister(code, tensor::ExtractOp::create(code, tensor, toIndices(code, positions)));
  }

  /// Applies the body of a reduce or scatter.
  Exprs run(Code &code, Region &body, ArrayRef<Expr> arguments) {
    DenseMap<Value, Expr> values;
    for (auto [parameter, argument] : llvm::zip_equal(body.getArguments(), arguments))
      values[parameter] = argument;
    auto valueOf = [&](Value tensor) {
      if (ElementsAttr splat = ttir::splatValue(tensor))
        return code.constant(cpu::registerType(elementOf(tensor)), elementBits(splat, 0));
      return values.contains(tensor) ? values[tensor] : extract(code, lowered.lookup(tensor), {});
    };
    for (ElementwiseOp op : body.getOps<ElementwiseOp>()) {
      Expr value = cpu::scalarBody(op, llvm::map_to_vector(op->getOperands(), valueOf));
      values[op->getResult(0)] = value;
    }
    return llvm::map_to_vector(body.front().back().getOperands(), valueOf);
  }

  //===--- linalg.generic ---===//

  using Index = SmallVector<AffineExpr>;
  using Body = function_ref<Exprs(Code &, const Exprs &)>;

  Index dims(Ints numbers) {
    return llvm::map_to_vector(numbers, [&](int64_t dim) { return b.getAffineDimExpr(dim); });
  }
  Index firstDims(int64_t count) { return dims(ttir::otherDims(count, {})); }

  Value empty(Value like) {
    return tensor::EmptyOp::create(b, shapeOf(like), signless(elementOf(like)));
  }

  /// `indices` has one entry for each input, and a last for all outputs. The loops that the last
  /// leaves out are reductions.
  Values generic(int64_t rank, ValueRange inputs, ValueRange outputs, ArrayRef<Index> indices,
                 Body body) {
    auto maps = llvm::map_to_vector(indices, [&](const Index &index) {
      return AffineMap::get(rank, 0, index, b.getContext());
    });
    maps.resize(inputs.size() + outputs.size(), maps.back());
    auto iterators = llvm::map_to_vector(llvm::seq(rank), [&](int64_t dim) {
      return maps.back().isFunctionOfDim(dim) ? utils::IteratorType::parallel
                                              : utils::IteratorType::reduction;
    });
    auto op =
        mlir::linalg::GenericOp::create(b, outputs.getTypes(), inputs, outputs, maps, iterators);
    Block &block = op.getRegion().emplaceBlock();
    Code code(&block, b.getLoc(), target);
    Exprs elements;
    for (Type tensor : op->getOperandTypes())
      elements.push_back(
          toRegister(code, block.addArgument(getElementTypeOrSelf(tensor), b.getLoc())));
    Values yielded;
    for (auto [result, output] : llvm::zip_equal(body(code, elements), outputs))
      yielded.push_back(toElement(result, output));
    mlir::linalg::YieldOp::create(code, yielded);
    return op.getResults();
  }

  /// Each element of `result`, from those of `inputs` at `indices`.
  Value map(Value result, ValueRange inputs, SmallVector<Index> indices,
            function_ref<Expr(Code &, ArrayRef<Expr>)> body) {
    indices.push_back(firstDims(rankOf(result)));
    return generic(rankOf(result), inputs, empty(result), indices,
                   [&](Code &code, const Exprs &elements) -> Exprs {
                     return {body(code, ArrayRef(elements).drop_back())};
                   })
        .front();
  }

  Value copy(Value result, Value input, const Index &index) {
    return map(result, lowered.lookup(input), {index},
               [](Code &, ArrayRef<Expr> elements) { return elements[0]; });
  }

  Index broadcastIndex(Value input, Value result) {
    Index index;
    int64_t dim = rankOf(result) - rankOf(input);
    for (int64_t size : shapeOf(input)) {
      index.push_back(size == shapeOf(result)[dim] ? b.getAffineDimExpr(dim)
                                                   : b.getAffineConstantExpr(0));
      ++dim;
    }
    return index;
  }

  /// Folds `term` into the elements of `result`, in f32 if those are narrower floats.
  Value fold(Value result, EltwiseOpType combiner, int64_t rank, ValueRange inputs,
             ArrayRef<Index> indices, function_ref<Expr(ArrayRef<Expr>)> term) {
    Type element = elementOf(result), wide = cpu::accumulatorType(element);
    Value like = tensor::EmptyOp::create(b, shapeOf(result), signless(wide));
    Value start = map(like, {}, {}, [&](Code &code, ArrayRef<Expr>) {
      return cpu::convert(
          code.constant(cpu::registerType(element), ttir::identityBits(combiner, element)), element,
          wide);
    });
    Value total = generic(rank, all(inputs), start, indices, [&](Code &, const Exprs &x) -> Exprs {
                    return {cpu::scalarBody(combiner, wide, {x.back(), term(x)})};
                  }).front();
    if (wide == element)
      return total;
    return map(result, total, {firstDims(rankOf(result))},
               [&](Code &, ArrayRef<Expr> x) { return cpu::convert(x[0], wide, element); });
  }

  //===--- Each op ---===//

  Value lower(ttir::ConstantOp op) {
    auto type = cast<ShapedType>(signless(op.getType()));
    if (auto resource = dyn_cast<DenseResourceElementsAttr>(op.getValue()))
      return arith::ConstantOp::create(
          b, DenseResourceElementsAttr::get(type, resource.getRawHandle()));
    return arith::ConstantOp::create(
        b, cast<DenseElementsAttr>(op.getValue()).bitcast(type.getElementType()));
  }

  Value lower(ttir::ArangeOp op) {
    return map(op, {}, {}, [&](Code &code, ArrayRef<Expr>) {
      Expr value = counter(code, op.getArangeDimension()) * op.getStep() + op.getStart();
      return cpu::convert(value, value.element(), elementOf(op));
    });
  }

  Value lower(ElementwiseOp op) {
    Value result = op->getResult(0);
    SmallVector<Index> indices;
    for (Value operand : op->getOperands())
      indices.push_back(broadcastIndex(operand, result));
    return map(result, all(op->getOperands()), indices,
               [&](Code &, ArrayRef<Expr> operands) { return cpu::scalarBody(op, operands); });
  }

  Value lower(ttir::ReshapeOp op) {
    auto allDims = [&](Value tensor) {
      return SmallVector<ReassociationIndices>(rankOf(op) && rankOf(op.getInput()),
                                               llvm::to_vector<2>(llvm::seq(rankOf(tensor))));
    };
    Value value = lowered.lookup(op.getInput());
    if (rankOf(value) > (rankOf(op) > 0))
      value = tensor::CollapseShapeOp::create(b, value, allDims(value));
    if (rankOf(op) > rankOf(value))
      value = tensor::ExpandShapeOp::create(b, signless(op.getType()), value, allDims(op));
    return value;
  }

  Value lower(ttir::PermuteOp op) {
    return mlir::linalg::TransposeOp::create(b, lowered.lookup(op.getInput()), empty(op),
                                             op.getPermutation())
        ->getResult(0);
  }

  Value lower(ttir::BroadcastOp op) {
    return copy(op, op.getInput(), broadcastIndex(op.getInput(), op));
  }

  SmallVector<OpFoldResult> mixed(Ints values) {
    return getAsIndexOpFoldResult(b.getContext(), values);
  }

  Value lower(ttir::SliceStaticOp op) {
    return tensor::ExtractSliceOp::create(b, lowered.lookup(op.getInput()), mixed(op.getBegins()),
                                          mixed(shapeOf(op)), mixed(op.getStep()));
  }

  Value lower(ttir::ReverseOp op) {
    Index index = firstDims(rankOf(op));
    for (int64_t dim : op.getDimensions())
      index[dim] = shapeOf(op)[dim] - 1 - index[dim];
    return copy(op, op.getInput(), index);
  }

  Value lower(ttir::WindowsOp op) {
    Index index = firstDims(rankOf(op.getInput()));
    for (auto [dim, stride, dilation] : llvm::enumerate(op.getStrides(), op.getDilations()))
      index[dim] = index[dim] * stride + b.getAffineDimExpr(index.size() + dim) * dilation;
    return copy(op, op.getInput(), index);
  }

  Value lower(ttir::PadOp op) {
    Shape sides[2];
    for (auto [index, count] : llvm::enumerate(op.getPadding()))
      sides[index % 2].push_back(count);
    Value filler =
        arith::ConstantOp::create(b, scalarOf(signless(elementOf(op)), op.getValueBits()));
    return tensor::PadOp::create(b, signless(op.getType()), lowered.lookup(op.getInput()),
                                 mixed(sides[0]), mixed(sides[1]), filler);
  }

  Value lower(ttir::ConcatOp op) {
    return tensor::ConcatOp::create(b, op.getAxis(), all(op.getInputs()));
  }

  Value lower(ttir::GatherSlicesOp op) {
    Shape sizes = op.getSizes();
    int64_t outer = rankOf(op) - std::ssize(sizes);
    SmallVector<Index> indices(op.getStarts().size(), firstDims(outer));
    return map(op, all(op.getStarts()), indices, [&](Code &code, ArrayRef<Expr> starts) {
      Exprs at = llvm::map_to_vector(llvm::seq(outer, rankOf(op)),
                                     [&](int64_t dim) { return counter(code, dim); });
      for (auto [start, tensor, dim] : llvm::zip(starts, op.getStarts(), op.getDims()))
        at[dim] = at[dim] + toPosition(start, elementOf(tensor))
                                .atLeast(0)
                                .atMost(shapeOf(op.getInput())[dim] - sizes[dim]);
      return extract(code, lowered.lookup(op.getInput()), at);
    });
  }

  Value lower(ttir::DotGeneralOp op) {
    Type element = elementOf(op), wide = cpu::accumulatorType(element);
    auto factor = [&](Expr value, Value tensor) {
      return cpu::convert(cpu::convert(value, elementOf(tensor), element), element, wide);
    };
    return fold(op, EltwiseOpType::Add, 4, op->getOperands(),
                {dims({0, 1, 3}), dims({0, 3, 2}), dims({0, 1, 2})}, [&](ArrayRef<Expr> x) {
                  return cpu::scalarBody(EltwiseOpType::Multiply, wide,
                                         {factor(x[0], op.getLhs()), factor(x[1], op.getRhs())});
                });
  }

  Value lower(ttir::ReductionOp op) {
    Value input = op->getOperand(0), result = op->getResult(0);
    Index kept = dims(ttir::otherDims(rankOf(input), op.getDims()));
    if (rankOf(result) == rankOf(input))
      for (int64_t dim : op.getDims())
        kept.insert(kept.begin() + dim, b.getAffineConstantExpr(0));
    Type element = elementOf(input);
    return fold(result, op.getCombiner(), rankOf(input), input, {firstDims(rankOf(input)), kept},
                [&](ArrayRef<Expr> x) {
                  return cpu::convert(x[0], element, cpu::accumulatorType(element));
                });
  }

  Values lower(ttir::ReduceOp op) {
    Values starts;
    for (auto [result, init] : llvm::zip(op.getResults(), op.getInits()))
      starts.push_back(copy(result, init, {}));
    int64_t rank = rankOf(op.getInputs().front());
    SmallVector<Index> indices(starts.size(), firstDims(rank));
    indices.push_back(dims(ttir::otherDims(rank, op.getDims())));
    return generic(rank, all(op.getInputs()), starts, indices, [&](Code &code, Exprs x) {
      std::rotate(x.begin(), x.begin() + starts.size(), x.end());
      return run(code, op.getBody(), x);
    });
  }

  /// Linalg cannot write where a tensor says, so this is one loop over the updates.
  Values lower(ttir::ScatterSlicesOp op) {
    Code code(b.getBlock(), b.getLoc(), target);
    Ints shape = shapeOf(op.getUpdates().front()), limits = shapeOf(op.getResult(0));
    auto update = [&](Expr flat, const Exprs &tensors) {
      Exprs at(shape.size());
      for (auto [size, position] : llvm::reverse(llvm::zip(shape, at))) {
        position = flat.apply<arith::RemSIOp>(size);
        flat = flat / size;
      }
      Exprs to(ArrayRef(at).take_back(limits.size()));
      Expr isInside = code.constant(code.getBoolAttr(true));
      for (auto [starts, dim] : llvm::zip(op.getStarts(), op.getDims())) {
        Expr start = extract(code, lowered.lookup(starts), ArrayRef(at).drop_back(limits.size()));
        to[dim] = to[dim] + toPosition(start, elementOf(starts));
        isInside = isInside & to[dim].below(limits[dim]);
      }
      auto write = [&] {
        Exprs elements, written;
        for (Expr tensor : tensors)
          elements.push_back(extract(code, tensor, to));
        for (Value updates : all(op.getUpdates()))
          elements.push_back(extract(code, updates, at));
        for (auto [value, tensor] : llvm::zip(run(code, op.getBody(), elements), tensors))
          written.emplace_back(code, tensor::InsertOp::create(code, toElement(value, tensor),
                                                              tensor.value, toIndices(code, to)));
        return written;
      };
      return code.choose(isInside, TypeRange(all(op.getInputs())), write, [&] { return tensors; });
    };
    Exprs inputs = llvm::map_to_vector(all(op.getInputs()), [&](Value x) { return Expr(code, x); });
    return llvm::to_vector_of<Value>(
        code.loop(code.integer(0), code.integer(llvm::product_of(shape)), inputs, update));
  }

  /// The one element of a tensor.
  Value only(Value tensor) {
    Value zero = arith::ConstantIndexOp::create(b, 0);
    return tensor::ExtractOp::create(b, tensor, Values(rankOf(tensor), zero));
  }

  Values lower(ttir::WhileOp op) {
    Values inits = all(op.getInits());
    auto loop = scf::WhileOp::create(b, TypeRange(inits), inits, nullptr, nullptr);
    OpBuilder::InsertionGuard guard(b);
    b.setInsertionPointToEnd(loop.getBeforeBody());
    Value goesOn = only(lowerBlock(op.getCond().front(), loop.getBeforeArguments()).front());
    scf::ConditionOp::create(b, goesOn, loop.getBeforeArguments());
    b.setInsertionPointToEnd(loop.getAfterBody());
    scf::YieldOp::create(b, lowerBlock(op.getBody().front(), loop.getAfterArguments()));
    return loop.getResults();
  }

  /// A chain of scf.if: MLIR 22 bufferizes the results of scf.index_switch wrongly.
  Values lower(ttir::CaseOp op, unsigned first = 0) {
    auto branch = [&] { return lowerBlock(op->getRegion(first).front(), {}); };
    if (first + 1 == op->getNumRegions())
      return branch();
    Value isTaken =
        arith::CmpIOp::create(b, arith::CmpIPredicate::eq, only(lowered.lookup(op.getIndex())),
                              arith::ConstantIntOp::create(b, first, 32));
    auto choice = scf::IfOp::create(b, llvm::map_to_vector(op.getResultTypes(), signless), isTaken,
                                    /*addThenBlock=*/true, /*addElseBlock=*/true);
    OpBuilder::InsertionGuard guard(b);
    b.setInsertionPointToEnd(choice.thenBlock());
    scf::YieldOp::create(b, branch());
    b.setInsertionPointToEnd(choice.elseBlock());
    scf::YieldOp::create(b, lower(op, first + 1));
    return choice.getResults();
  }

  ImplicitLocOpBuilder b;
  IRMapping lowered;
  cpu::Target target;
};

LogicalResult verifyHasForm(Operation *op) {
  auto isComplex = [](Type type) { return isa<ComplexType>(getElementTypeOrSelf(type)); };
  auto elementwise = dyn_cast<ElementwiseOp>(op);
  if (llvm::any_of(op->getResultTypes(), isComplex) ||
      llvm::any_of(op->getOperandTypes(), isComplex))
    return op->emitOpError("on complex numbers has no form in Linalg");
  if (isa<func::ReturnOp, ttir::YieldOp>(op))
    return success();
  if (!Lowerable::contains(op) || op->getName().stripDialect() == "lgamma" ||
      (elementwise && !cpu::hasScalarBody(elementwise)))
    return op->emitOpError("has no form in Linalg");
  return success();
}

LogicalResult lowerModule(ModuleOp module) {
  for (auto function : module.getOps<func::FuncOp>()) {
    if (function.isExternal())
      continue;
    if (function.getBody()
            .walk([](Operation *op) -> WalkResult { return verifyHasForm(op); })
            .wasInterrupted())
      return failure();
    Lowering(module.getContext()).lowerFunction(function);
  }
  return success();
}

} // namespace

void addFromTTIRPasses(OpPassManager &passes) {
  passes.addPass(ttir::createDecomposePass());
  passes.addPass(ttir::createDotToBatchMatmulPass());
  ttir::addSimplifyPasses(passes, /*exact=*/true);
  passes.addPass(modulePass<arith::ArithDialect, math::MathDialect, scf::SCFDialect,
                            tensor::TensorDialect, mlir::linalg::LinalgDialect>(
      "convert-ttir-to-linalg", "Convert TTIR's primitives to Linalg on tensors", lowerModule));
  passes.addPass(createCSEPass());
}

} // namespace tenon::linalg
