#include "compiler/targets/cpu/prepare/WeightSources.h"

#include "compiler/codegen/View.h"
#include "compiler/targets/cpu/Passes.h"
#include "compiler/targets/cpu/prepare/Operands.h"
#include "compiler/ttir/transforms/Passes.h"

#include <numeric>

using namespace mlir;

namespace tenon::cpu {
namespace {

using ttir::Kind;

/// Whether the tensor has every integer of 9 bits, as the difference of two codes needs.
bool holdsDifferences(Value tensor) {
  Type element = elementOf(tensor);
  return isCommonFloat(element) || (info(element).isSigned() && info(element).bits > 8);
}

/// Looks through a broadcast that makes the whole shape of the op's result.
OpOperand *broadcasting(OpOperand &operand) {
  auto broadcast = operand.get().getDefiningOp<ttir::BroadcastOp>();
  bool isWhole = broadcast && sizeOf(broadcast) == sizeOf(operand.getOwner()->getResult(0));
  return isWhole ? &broadcast->getOpOperand(0) : &operand;
}

/// How many neighbours along K read one element of `shared`; 0 if whole columns do. Scales of
/// [N, 4, 1] for weights of [N, 4, 64] have the view N * 4 by 64 with the strides 1 and 0. The
/// value first changes after 64 positions, and a step along K is one position, so the run is 64.
int64_t runAlongK(OpOperand *shared, const Matrices &weights) {
  if (!shared)
    return 0;
  int64_t step = weights.isTransposed ? 1 : weights.n, column = step * weights.k;
  codegen::View view = *codegen::viewOf(*shared);
  // Each dimension moves by `inner` positions, and wraps around after `outer`.
  int64_t inner = 1;
  for (codegen::View::Dim dim : llvm::reverse(view.dims)) {
    int64_t outer = inner * dim.size.staticValue();
    bool isIndependentOfK = step % outer == 0 || inner % column == 0;
    if (dim.stride != 0 && !isIndependentOfK)
      return inner % step == 0 ? std::gcd(inner / step, weights.k) : 1;
    inner = outer;
  }
  return 0;
}

/// Whether something repeats the elements of `tensor`, perhaps after reshapes and casts.
bool isBroadcast(Value tensor) {
  return llvm::any_of(tensor.getUsers(), [&](Operation *user) {
    if (isa<ttir::ReshapeOp>(user) || isOfKind(user, Kind::Typecast))
      return isBroadcast(user->getResult(0));
    return isa<ttir::BroadcastOp, ElementwiseOp>(user) &&
           sizeOf(user->getResult(0)) != sizeOf(tensor);
  });
}

/// Whether the folder will make a constant of `tensor`, within a few steps.
bool isFromConstants(Value tensor, int steps) {
  Operation *op = tensor.getDefiningOp();
  return op && steps > 0 && op->getNumRegions() == 0 && !ttir::dependsOnSymbols(op) &&
         llvm::all_of(op->getOperands(),
                      [&](Value each) { return isFromConstants(each, steps - 1); });
}

/// Follows `tensor` up to constant codes. It may pass reshapes, exact casts and one subtraction.
bool findCodes(Value tensor, Dequantization &found) {
  Operation *op = tensor.getDefiningOp();
  const ElementInfo &element = info(elementOf(tensor));
  if (elementOf(tensor).isInteger() && !element.isBool() && element.bits <= 8) {
    // Codes may arrive packed or transposed.
    constexpr int mostSteps = 8;
    found.codes = tensor;
    return isa_and_present<ttir::ConstantOp>(op) ? isWeight(tensor)
                                                 : isFromConstants(tensor, mostSteps);
  }
  bool subtracts = isOfKind(op, Kind::Subtract) && !found.zeros;
  bool isExact = (subtracts || isOfKind(op, Kind::Typecast)) && holdsDifferences(tensor);
  if (!(isExact || isa_and_present<ttir::ReshapeOp>(op)) ||
      sizeOf(op->getOperand(0)) != sizeOf(tensor))
    return false;
  if (subtracts)
    found.zeros = broadcasting(op->getOpOperand(1));
  found.ops.push_back(op);
  return findCodes(op->getOperand(0), found);
}

/// Adds the ops between a constant and `operand`.
void addOpsBefore(Value operand, DenseSet<Operation *> &ops) {
  Operation *op = operand.getDefiningOp();
  if (std::optional<Dequantization> dequantization = Dequantization::of(operand)) {
    ops.insert_range(dequantization->ops);
  } else if (isa_and_present<ttir::ReshapeOp, ttir::PermuteOp>(op) || widensFloats(op)) {
    ops.insert(op);
    addOpsBefore(op->getOperand(0), ops);
  }
}

} // namespace

Matrices Matrices::under(Value rhs) {
  ArrayRef<int64_t> shape = staticShapeOf(rhs);
  Matrices matrices{skipReshapes(rhs), shape[0], shape[1], shape[2], /*isTransposed=*/false};
  auto permute = matrices.source.getDefiningOp<ttir::PermuteOp>();
  if (!permute)
    return matrices;
  codegen::View transposition(shapeOf(rhs), {matrices.k * matrices.n, 1, matrices.k});
  auto areEqual = [](auto a, auto b) { return a.size == b.size && a.stride == b.stride; };
  if (llvm::equal(codegen::viewOf(permute->getOpOperand(0))->dims, transposition.dims, areEqual)) {
    matrices.source = skipReshapes(permute.getInput());
    matrices.isTransposed = true;
  }
  return matrices;
}

std::optional<Dequantization> Dequantization::of(Value weights) {
  if (!isCommonFloat(elementOf(weights)))
    return std::nullopt;
  if (Dequantization unscaled; findCodes(weights, unscaled))
    return unscaled;

  // A product in f32 may be rounded to the weights' type.
  Dequantization outer;
  Operation *op = weights.getDefiningOp();
  if (isOfKind(op, Kind::Typecast) && elementOf(op->getOperand(0)).isF32()) {
    outer.ops.push_back(op);
    op = op->getOperand(0).getDefiningOp();
  }
  for (; isa_and_present<ttir::ReshapeOp>(op); op = op->getOperand(0).getDefiningOp())
    outer.ops.push_back(op);
  if (!isOfKind(op, Kind::Multiply))
    return std::nullopt;
  outer.ops.push_back(op);
  for (unsigned side : {0, 1}) {
    Dequantization found = outer;
    found.scales = broadcasting(op->getOpOperand(1 - side));
    if (sizeOf(op->getOperand(side)) == sizeOf(weights) && findCodes(op->getOperand(side), found))
      return found;
  }
  return std::nullopt;
}

int64_t Dequantization::spanIn(const Matrices &weights) const {
  int64_t run = std::gcd(runAlongK(scales, weights), runAlongK(zeros, weights));
  if (run == 0)
    return llvm::alignTo(weights.k, ttir::groupSize);
  return run % ttir::groupSize == 0 ? run : 0;
}

bool looksUpRows(ttir::GatherSlicesOp op) {
  Shape table = shapeOf(op.getInput());
  return table.size() == 2 && table.isStatic() && isCommonFloat(elementOf(op)) &&
         op.getDims() == Dims{0} && op.getSizes() == Shape{1, table[1]} && surely(table[0] > 1) &&
         surely(table[1] >= ttir::groupSize) && !isBroadcast(op);
}

DenseSet<Operation *> findOpsLeftForLayout(Operation *module) {
  DenseSet<Operation *> ops;
  module->walk([&](ttir::DotGeneralOp op) {
    if (!ttir::isBatchMatmul(op)) {
      // Which side has the weights, and in what order, is not known yet.
      addOpsBefore(op.getLhs(), ops);
      addOpsBefore(op.getRhs(), ops);
    } else if (shapeOf(op.getRhs()).isStatic()) {
      // Weights that the layout pass could not read are better folded, and then packed.
      Matrices weights = Matrices::under(op.getRhs());
      std::optional<Dequantization> own = Dequantization::of(weights.source);
      if (own ? own->spanIn(weights) != 0 : !weights.source.getDefiningOp<ttir::PermuteOp>())
        addOpsBefore(op.getRhs(), ops);
    }
  });
  auto addTable = [&](Value table) {
    if (Dequantization::of(table))
      addOpsBefore(table, ops);
  };
  module->walk([&](ttir::EmbeddingOp op) { addTable(op.getWeight()); });
  module->walk([&](ttir::GatherSlicesOp op) {
    if (looksUpRows(op))
      addTable(op.getInput());
  });
  return ops;
}

} // namespace tenon::cpu
