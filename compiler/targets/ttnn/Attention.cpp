// Finds attention. It has three forms, each with any views between its steps:
//
//   scores = scale * query key', then masks
//   result = softmax(scores) value
//   result = where(any(scores != -inf), softmax(scores), 0) value
//   result = (weights value) / maximum(sum(weights), 1), with weights = exp(scores - guarded max)
#include "compiler/program/ir/Ops.h"
#include "compiler/targets/cpu/prepare/Operands.h"
#include "compiler/targets/ttnn/Composites.h"

using namespace mlir;

namespace tenon::ttnn {
namespace {

using program::MatmulOp;
using ttir::Tensor;
using Function = fb::CompositeOpType;
/// The operands by which scores pass from op to op, the last op first.
using Path = SmallVector<OpOperand *>;

/// Adding this to a score gives what replacing the score by it does.
constexpr double hidingScore = -1e30;

bool isViewOrCast(Value tensor) {
  return isa_and_present<ttir::ReshapeOp, ttir::PermuteOp>(tensor.getDefiningOp()) ||
         skipCasts(tensor) != tensor;
}

Value followViews(Value tensor, Path &path) {
  while (isViewOrCast(tensor)) {
    path.push_back(&tensor.getDefiningOp()->getOpOperand(0));
    tensor = path.back()->get();
  }
  return tensor;
}

/// What the op multiplies the scores by, if that is all it does.
std::optional<double> scaleIn(OpOperand &scores) {
  Operation *op = scores.getOwner();
  if (!cpu::isOfKind(op, Kind::Multiply) && !cpu::isOfKind(op, Kind::Div))
    return std::nullopt;
  Product rest(op->getResult(0), scores.get());
  return rest.removeFactor(scores.get()) && rest.isNumber(rest.scale) ? std::optional(rest.scale)
                                                                      : std::nullopt;
}

/// Whether the op adds to the scores, or replaces some by a number that leaves them no weight.
bool masks(OpOperand &scores) {
  Operation *op = scores.getOwner();
  if (!cpu::isOfKind(op, Kind::Where) || scores.getOperandNumber() == 0)
    return cpu::isOfKind(op, Kind::Add);
  return numberOf(op->getOperand(3 - scores.getOperandNumber())).value_or(0) <= hidingScore;
}

/// Follows `scores` back to the product of queries and keys. Scales must come before masks.
MatmulOp findKeyProduct(Value scores, Path &path, bool isScaled = false, int steps = 0) {
  constexpr int maxSteps = 5;
  Operation *op = followViews(scores, path).getDefiningOp();
  if (!isa_and_present<ElementwiseOp>(op) || steps == maxSteps)
    return dyn_cast_if_present<MatmulOp>(op);
  size_t length = path.size();
  for (OpOperand &operand : op->getOpOperands()) {
    bool scales = scaleIn(operand).has_value();
    bool mayPass = scales || (!isScaled && masks(operand));
    if (!mayPass || sizeOf(operand.get()) != sizeOf(scores))
      continue;
    path.push_back(&operand);
    if (MatmulOp found = findKeyProduct(operand.get(), path, scales, steps + 1))
      return found;
    path.truncate(length);
  }
  return nullptr;
}

bool keepsKeysLast(OpOperand *step) {
  Shape before = shapeOf(step->get()), after = shapeOf(step->getOwner()->getResult(0));
  auto permute = dyn_cast<ttir::PermuteOp>(step->getOwner());
  return !before.empty() && !after.empty() && before.back() == after.back() &&
         (!permute || permute.getPermutation().back() == std::ssize(before) - 1);
}

/// Cuts a tensor of `shape` into this many equal parts. Whether the views of `path` together leave
/// each element in its part.
bool keepsParts(const Path &path, Shape shape, Size parts) {
  Dims order = ttir::otherDims(shape.size(), {});
  auto isInOrder = [&] {
    Dims moved = llvm::filter_to_vector(order, [&](int64_t dim) { return shape[dim] != 1; });
    Size unmoved = 1;
    for (size_t i = 0;
         i < moved.size() && moved[i] == *llvm::min_element(llvm::drop_begin(moved, i)); ++i)
      unmoved *= shape[moved[i]];
    return divides(parts, unmoved);
  };
  for (OpOperand *step : llvm::reverse(path)) {
    Value result = step->getOwner()->getResult(0);
    if (auto permute = dyn_cast<ttir::PermuteOp>(step->getOwner())) {
      order = ttir::pick(order, permute.getPermutation());
    } else if (shapeOf(result) != shapeOf(step->get())) {
      if (!isInOrder())
        return false;
      shape = shapeOf(result);
      order = ttir::otherDims(shape.size(), {});
    }
  }
  return isInOrder();
}

bool keepsOrder(const Path &path, const Shape &shape) {
  return keepsParts(path, shape, shape.product());
}

/// Puts queries, [batch, rows, size], in the order that `path` gives the rows of their scores.
Tensor reorderLikeScores(Tensor queries, const Path &path) {
  Shape shape = queries.shape();
  for (OpOperand *step : llvm::reverse(path)) {
    Shape rows = shapeOf(step->getOwner()->getResult(0)).drop_back();
    auto permute = dyn_cast<ttir::PermuteOp>(step->getOwner());
    queries = permute ? queries.permute(permute.getPermutation())
                      : queries.reshape(ttir::join({rows, shape.back()}));
  }
  return queries.reshape(shape);
}

/// What the masks make of scores of 0, in a shape that broadcasts to `shape`. Null without masks.
Value buildBias(ttir::Builder &b, const Path &path, const Shape &shape) {
  Tensor bias;
  for (OpOperand *step : llvm::reverse(path)) {
    Operation *op = step->getOwner();
    Shape before = shapeOf(step->get()), after = shapeOf(op->getResult(0));
    if (masks(*step)) {
      SmallVector<Value> operands(op->getOperands());
      Type element = elementOf(step->get());
      operands[step->getOperandNumber()] = bias ? bias.to(element) : b.scalar(element, -0.0);
      bias = b.elementwise(cast<ElementwiseOp>(op).getKind(), operands);
    } else if (auto permute = dyn_cast<ttir::PermuteOp>(op); permute && bias) {
      bias = bias.broadcastTo(before).permute(permute.getPermutation());
    } else if (bias && before != after) {
      bias = bias.broadcastTo(before).reshape(after);
    }
  }
  // Simplifying moves this broadcast to the end, where `narrowBiases` drops it.
  return bias ? bias.broadcastTo(shapeOf(path.front()->getOwner()->getResult(0))).reshape(shape)
              : Value();
}

/// `x`, if `tensor` is `where(x == -inf, 0, x)`; else null.
Value underGuard(Value tensor) {
  Operation *choice = producer(tensor, Kind::Where);
  if (!choice || numberOf(choice->getOperand(1)) != 0)
    return {};
  Value x = skipCasts(choice->getOperand(2));
  return besideNumber(choice->getOperand(0), Kind::Eq, -INFINITY) == x ? x : Value();
}

/// The scores, if `weights` and `total` are those of the last form; else null.
Value underGuardedWeights(Value weights, Value total) {
  auto [scores, largest] = underShiftedExp(weights);
  Value sum = besideNumber(skipForm(total), Kind::Maximum, 1);
  bool matches = scores && underRowReduction(underGuard(largest), Kind::Maximum) == scores &&
                 underRowReduction(sum, Kind::Add) == weights;
  return matches ? scores : Value();
}

/// The scores, if `weights` are those of the second form; else null.
Value underSafeSoftmax(Value weights) {
  Operation *choice = producer(weights, Kind::Where);
  if (!choice)
    return {};
  Value seesAny = choice->getOperand(0);
  Value ifSeen = choice->getOperand(1), otherwise = choice->getOperand(2);
  if (Value negated = argumentOf(seesAny, Kind::BitwiseNot)) {
    seesAny = negated;
    std::swap(ifSeen, otherwise);
  }
  Value scores = numberOf(otherwise) == 0 ? underSoftmax(ifSeen) : Value();
  Value isHidden = argumentOf(underRowReduction(seesAny, Kind::Maximum), Kind::BitwiseNot);
  bool matches = scores && isPerRow(seesAny, scores) && shapeOf(weights) == shapeOf(scores) &&
                 besideNumber(isHidden, Kind::Eq, -INFINITY) == scores;
  return matches ? scores : Value();
}

/// `total` divides the product in the last form, and is null in the others.
Match matchValueProduct(ttir::Builder &b, MatmulOp product, bool weightsAreLeft, Value total) {
  Value matrices = product->getOperand(weightsAreLeft ? 0 : 1);
  Path path;
  Value weights = followViews(matrices, path);
  Value guardedScores = total ? underGuardedWeights(weights, total) : underSafeSoftmax(weights);
  Value scores = total || guardedScores ? guardedScores : underSoftmax(weights);
  if (!scores || (total && !keepsOrder(path, shapeOf(weights))))
    return std::nullopt;
  size_t stepsAfterSoftmax = path.size();
  MatmulOp keyProduct = findKeyProduct(scores, path);
  if (!keyProduct || !llvm::all_of(llvm::drop_begin(path, stepsAfterSoftmax), keepsKeysLast))
    return std::nullopt;

  // As [batch, queries, keys], the weights must be in the order of the scores.
  bool weightsAreSwapped = weightsAreLeft ? product.getTransposeA() : !product.getTransposeB();
  Shape shape = shapeOf(keyProduct);
  Shape expected = weightsAreSwapped ? Shape{shape[0], shape[2], 1} : shape;
  if (!shape.isStatic() || shapeOf(matrices) != expected)
    return std::nullopt;
  // Where heads share keys, the two products may take a batch's rows in different orders.
  bool reordersRows = !keepsOrder(path, shape);
  if (reordersRows && (total || keyProduct.getTransposeA() || !keepsParts(path, shape, shape[0]) ||
                       !llvm::all_of(path, keepsKeysLast)))
    return std::nullopt;

  Value value = product->getOperand(weightsAreLeft ? 1 : 0);
  Composite attention{.type = guardedScores ? Function::GuardedAttention : Function::Attention,
                      .inputs = {keyProduct.getA(), keyProduct.getB(), value},
                      .shape = shapeOf(product),
                      .number = 1};
  for (Value &input : attention.inputs)
    if (cpu::widensFloats(input.getDefiningOp()) &&
        hasDeviceFloats(input.getDefiningOp()->getOperand(0)))
      input = input.getDefiningOp()->getOperand(0);
  if (reordersRows)
    attention.inputs[0] = reorderLikeScores({b, attention.inputs[0]}, path);
  for (OpOperand *step : path)
    attention.number *= scaleIn(*step).value_or(1);
  if (Value bias = buildBias(b, path, shape))
    attention.inputs.push_back(bias);

  bool valueIsSwapped = weightsAreLeft ? product.getTransposeB() : !product.getTransposeA();
  std::array isSwapped = {keyProduct.getTransposeA(), !keyProduct.getTransposeB(), valueIsSwapped};
  for (auto [number, swapped] : llvm::enumerate(isSwapped))
    if (swapped)
      attention.transposed.push_back(number);
  if (!weightsAreLeft)
    attention.transposed.push_back(attention.inputs.size());
  return attention;
}

} // namespace

Match matchAttention(Tensor result) {
  ttir::Builder &b = result.builder();
  if (auto product = result.getDefiningOp<MatmulOp>()) {
    Match attention = matchValueProduct(b, product, /*weightsAreLeft=*/true, {});
    return attention ? attention : matchValueProduct(b, product, /*weightsAreLeft=*/false, {});
  }
  Operation *quotient = producer(result, Kind::Div);
  if (!quotient)
    return std::nullopt;
  Value sums = quotient->getOperand(0), total = quotient->getOperand(1);
  auto product = skipForm(sums).getDefiningOp<MatmulOp>();
  if (!product || !isPerRow(total, sums) || shapeOf(sums).back() != shapeOf(product).back())
    return std::nullopt;
  return matchValueProduct(b, product, /*weightsAreLeft=*/true, total);
}

void narrowBiases(ModuleOp module) {
  constexpr unsigned biasNumber = 3;
  module.walk([](program::CompositeOp op) {
    if (op.getNumOperands() <= biasNumber)
      return;
    if (auto broadcast = op.getOperand(biasNumber).getDefiningOp<ttir::BroadcastOp>()) {
      op.setOperand(biasNumber, broadcast.getInput());
      if (broadcast->use_empty())
        broadcast.erase();
    }
  });
}

} // namespace tenon::ttnn
