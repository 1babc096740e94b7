#include "compiler/targets/linalg/Generic.h"

#include "compiler/codegen/Scalar.h"
#include "compiler/targets/linalg/MathOps.h"
#include "compiler/ttir/ir/Ops.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Linalg/IR/Linalg.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"

using namespace mlir;

namespace tenon::linalg {
namespace {

Expr toRegister(Code &code, Value element) {
  return Expr(code, element).fromBits(codegen::registerType(element.getType()));
}

Value toElementOf(Value tensor, Expr value) { return value.fromBits(elementOf(tensor)); }

Values toIndices(Code &code, ArrayRef<Expr> positions) {
  return llvm::map_to_vector(positions, [&](Expr position) -> Value {
    return position.as<arith::IndexCastOp>(code.getIndexType());
  });
}

} // namespace

Type signless(Type type) {
  if (auto tensor = dyn_cast<RankedTensorType>(type))
    return tensor.clone(signless(tensor.getElementType()));
  return type.isInteger() ? codegen::registerType(type) : type;
}

Expr loopCounter(Code &code, int64_t dim) {
  Expr index(code, mlir::linalg::IndexOp::create(code, dim));
  return index.as<arith::IndexCastOp>(code.getI64Type());
}

Expr extract(Code &code, Value tensor, ArrayRef<Expr> positions) {
  return toRegister(code, tensor::ExtractOp::create(code, tensor, toIndices(code, positions)));
}

Expr insert(Expr element, Expr tensor, ArrayRef<Expr> positions) {
  Code &code = *tensor.code;
  Value stored = toElementOf(tensor, element);
  return {code, tensor::InsertOp::create(code, stored, tensor.value, toIndices(code, positions))};
}

Access GenericBuilder::counters(ttir::Ints loops) {
  return llvm::map_to_vector(loops, [&](int64_t loop) { return getAffineDimExpr(loop); });
}

Access GenericBuilder::firstCounters(int64_t count) {
  return counters(llvm::to_vector(llvm::seq(count)));
}

Value GenericBuilder::empty(RankedTensorType type) {
  return tensor::EmptyOp::create(*this, type.getShape(), signless(type.getElementType()));
}

Values GenericBuilder::generic(int64_t loops, ArrayRef<Input> inputs, ValueRange outputs,
                               const Access &outputAccess,
                               function_ref<Exprs(Code &, Exprs, Exprs)> body) {
  auto mapOf = [&](const Access &access) { return AffineMap::get(loops, 0, access, getContext()); };
  Values tensors;
  SmallVector<AffineMap> maps;
  for (const Input &input : inputs) {
    tensors.push_back(input.tensor);
    maps.push_back(mapOf(input.access));
  }
  AffineMap outputMap = mapOf(outputAccess);
  maps.append(outputs.size(), outputMap);
  auto iterators = llvm::map_to_vector(llvm::seq(loops), [&](int64_t loop) {
    return outputMap.isFunctionOfDim(loop) ? utils::IteratorType::parallel
                                           : utils::IteratorType::reduction;
  });
  auto op =
      mlir::linalg::GenericOp::create(*this, outputs.getTypes(), tensors, outputs, maps, iterators);

  Block &block = op.getRegion().emplaceBlock();
  Code code(&block, getLoc(), portableOps());
  auto addArguments = [&](ValueRange operands) -> Exprs {
    return llvm::map_to_vector(operands, [&](Value operand) {
      return toRegister(code, block.addArgument(elementOf(operand), getLoc()));
    });
  };
  Exprs inputElements = addArguments(tensors);
  Exprs outputElements = addArguments(outputs);
  Exprs results = body(code, inputElements, outputElements);
  Values yielded;
  for (auto [result, output] : llvm::zip_equal(results, outputs))
    yielded.push_back(toElementOf(output, result));
  mlir::linalg::YieldOp::create(code, yielded);
  return op.getResults();
}

Value GenericBuilder::map(RankedTensorType type, ArrayRef<Input> inputs, ElementBody body) {
  auto compute = [&](Code &code, const Exprs &elements, const Exprs &) {
    return Exprs{body(code, elements)};
  };
  int64_t rank = type.getRank();
  return generic(rank, inputs, empty(type), firstCounters(rank), compute).front();
}

Value GenericBuilder::copy(RankedTensorType type, const Input &input) {
  return map(type, input, [](Code &, ArrayRef<Expr> elements) { return elements[0]; });
}

Value GenericBuilder::reduce(RankedTensorType type, EltwiseOpType combiner, int64_t loops,
                             ArrayRef<Input> inputs, const Access &outputAccess, ElementBody term) {
  Type element = type.getElementType();
  Type wide = codegen::accumulatorType(element);
  Value start = map(type.clone(wide), {}, [&](Code &code, ArrayRef<Expr>) {
    APInt identity = ttir::identityBits(combiner, element);
    return codegen::convert(code.constant(codegen::registerType(element), identity), element, wide);
  });
  auto accumulate = [&](Code &code, const Exprs &elements, const Exprs &totals) {
    return Exprs{codegen::scalarBody(combiner, wide, {totals[0], term(code, elements)})};
  };
  Value total = generic(loops, inputs, start, outputAccess, accumulate).front();
  if (wide == element)
    return total;
  return map(type, Input{total, firstCounters(type.getRank())},
             [&](Code &, ArrayRef<Expr> sums) { return codegen::convert(sums[0], wide, element); });
}

} // namespace tenon::linalg
