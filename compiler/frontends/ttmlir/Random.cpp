// Ops that draw random numbers. A seed gives the same numbers in every run, though not TT-NN's.
#include "compiler/frontends/ttmlir/Mesh.h"
#include "compiler/support/Constants.h"
#include "compiler/ttir/build/Functions.h"
#include "compiler/ttir/build/Normalization.h"
#include "compiler/ttir/build/Order.h"

#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/IR/Verifier.h"

using namespace mlir;

namespace tenon::ttmlir {
namespace {

/// A number that differs from run to run: a new variable of the function, which each run advances.
Tensor nextRun(const Source &op) {
  auto function = dyn_cast<func::FuncOp>(op.operation->getParentOp());
  need(function && function.isPublic() && function.symbolKnownUseEmpty(function->getParentOp()) &&
           isa<func::ReturnOp>(op.operation->getBlock()->back()),
       "a `seed` other than 0, since it is not directly in an entry function");
  // Nothing has verified the function yet.
  need(succeeded(verify(function, /*verifyRecursively=*/false)), "a valid function around it");
  auto type = tensorType({}, op.b.unsignedType(64));
  NamedAttrList attributes;
  attributes.set(variableAttr, splatOf(type, APInt(64, 0)));
  attributes.set(randomVariableAttr, op.b.builder.getUnitAttr());
  // These fail only for a kind of function whose type cannot change.
  (void)function.insertArgument(function.getNumArguments(), type,
                                attributes.getDictionary(type.getContext()), op.b.location);
  (void)function.insertResult(function.getNumResults(), type, op.b.builder.getDictionaryAttr({}));
  Tensor next = Tensor(op.b, function.getArguments().back()) + 1;
  cast<func::ReturnOp>(op.operation->getBlock()->back()).getOperandsMutable().append(next);
  return next;
}

/// Numbers in [0, 1) as f32. Each `stream` of the op's seed has its own.
Tensor uniform(const Source &op, const Shape &shape, Tensor stream) {
  constexpr int keptBits = 24;
  Tensor seed = scalarLike(stream, APInt(64, op.integer("seed", 0)));
  Tensor bits = randomBits(seed, stream.broadcastTo(shape), shape);
  return (bits >> (64 - keptBits)).to(op.b.builder.getF32Type()) * std::exp2(-keptBits);
}

/// To TT-NN, a seed of 0 is none.
Tensor uniformUnlessSeeded(const Source &op, const Shape &shape) {
  bool isSeeded = op.integer("seed", 0) != 0;
  return uniform(op, shape, isSeeded ? op.b.scalar(op.b.unsignedType(64), 0.0) : nextRun(op));
}

Results rand(const Source &op) {
  Shape shape = op.resultShape().staticValues();
  need(Shape(op.ints("size")) == shape, "its result's shape in `size`");
  double low = op.number("low", 0), high = op.number("high", 1);
  need(low < high, "`low` to be below `high`");
  Tensor wide = uniformUnlessSeeded(op, shape).to(op.b.builder.getF64Type()) * (high - low) + low;
  if (!info(op.resultElement()).isFloat())
    return floor(where(wide < high, wide, low));
  // Rounding may reach `high`.
  Tensor numbers = wide.to(op.resultElement());
  return where(numbers.to(wide.element()) < high, numbers, low);
}

Results dropout(const Source &op) {
  Tensor x = op.operand(0).atLeastF32();
  double chance = op.number("prob", 0);
  need(0 <= chance && chance <= 1, "a `prob` from 0 to 1");
  bool differsByDevice =
      op.integer("use_per_device_seed", 1) &&
      llvm::product_of(statedMesh(op.operation->getParentOfType<ModuleOp>())) > 1;
  Type u64 = op.b.unsignedType(64);
  Tensor stream = differsByDevice ? ownRank(op.b).to(u64) : op.b.scalar(u64, 0.0);
  return where(uniform(op, x.shape(), stream) < chance, 0, x * op.number("scale", 1));
}

/// Draws one token for each row of candidates, from the best `k` and, of those, the fewest that
/// hold more than `p` of the probability. TT-NN's `temp` is the inverse of a temperature.
Results sample(const Source &op) {
  auto [logits, tokens, k, p, inverseTemperature] = op.operands<5>();
  need(logits.expectRank(2).shape() == tokens.shape() && logits.staticSize(1) > 0,
       "a token for each of its candidates");
  auto [best, order] = sortWithIndices(logits.atLeastF32(), 1, /*descending=*/true);
  auto ofRow = [&](Tensor vector) { return vector.expectRank(1).along(logits, 0); };
  Tensor place = logits.indicesAlong(1).toIndex();
  Tensor isAmongBest = (place < ofRow(k).toIndex()) | equal(place, 0);
  Tensor chances = softmax(where(isAmongBest, best * ofRow(inverseTemperature), -INFINITY), 1);
  Tensor upTo = runningTotal(Kind::Add, chances, 1);
  Tensor isKept = isAmongBest & ((upTo - chances <= ofRow(p)) | equal(place, 0));

  Tensor total = where(isKept, upTo, 0).max(1);
  Tensor draw = uniformUnlessSeeded(op, total.shape()) * total;
  Tensor chosen = where(isKept & (upTo - chances <= draw) & (chances > 0), place, 0).max(1);
  Tensor candidate = where(equal(place, chosen), order.toIndex(), 0).max(1);
  Tensor rowStart = logits.indicesAlong(0).toIndex() * logits.staticSize(1);
  return tokens.flatten().take(0, (rowStart + candidate).flatten());
}

} // namespace

Rules randomRules() { return {{"rand", rand}, {"dropout", dropout}, {"sampling", sample}}; }

} // namespace tenon::ttmlir
