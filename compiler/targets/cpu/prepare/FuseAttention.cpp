// Finds attention among primitives, whichever front end or model spelled it:
//
//   scores  = any elementwise ops on query key'
//   weights = exp(scores - max(scores))
//   result  = (weights / sum(weights)) value,  or  (weights value) / maximum(sum(weights), 1)
//
// PyTorch's ONNX exporters also replace weights that are NaN by 0.
//
// If the last of those elementwise ops mask keys, the range that each query sees is computed from
// the masks, once for all layers that share them. The kernel then reads no key outside it.
#include "compiler/codegen/Scalar.h"
#include "compiler/support/Constants.h"
#include "compiler/targets/cpu/Transforms.h"
#include "compiler/targets/cpu/fuse/FusionKind.h"
#include "compiler/targets/cpu/prepare/Operands.h"

using namespace mlir;

namespace tenon::cpu {
namespace {

using ttir::Kind;
using ttir::maskedScore;
using ttir::Tensor;

/// This bounds the search, and has room for a scale, a soft cap, a bias and masks, with their
/// casts.
constexpr size_t maxScoreOps = 24;

bool isSplatOf(Value tensor, function_ref<bool(double)> holds) {
  ElementsAttr splat = ttir::splatValue(tensor);
  return splat && isa<FloatType>(elementOf(tensor)) &&
         holds(exactValue(scalarOf(elementOf(tensor), elementBits(splat, 0))).convertToDouble());
}

bool isSplatOf(Value tensor, double value) {
  return isSplatOf(tensor, [&](double actual) { return actual == value; });
}

/// The op of this kind that gives `tensor`, or null.
Operation *producer(Value tensor, Kind kind) {
  Operation *op = tensor ? tensor.getDefiningOp() : nullptr;
  return isOfKind(op, kind) ? op : nullptr;
}

/// Looks through reshapes and through casts among floats, while nothing else uses them.
Value skipPrivateSteps(Value tensor) {
  Operation *op = tensor.getDefiningOp();
  bool isCast = isOfKind(op, Kind::Typecast) && isCommonFloat(elementOf(op->getOperand(0))) &&
                isCommonFloat(elementOf(tensor));
  bool isStep = isCast || isa_and_present<ttir::ReshapeOp>(op);
  return isStep && tensor.hasOneUse() ? skipPrivateSteps(op->getOperand(0)) : tensor;
}

/// The second operand of `op` under its views, if that has one element for each row; else null.
Value valueOfEachRow(Operation *op) {
  Value operand = op->getOperand(1);
  if (auto broadcast = operand.getDefiningOp<ttir::BroadcastOp>())
    operand = broadcast.getInput();
  Shape rows = shapeOf(op->getOperand(0));
  if (rows.empty() || rows != shapeOf(op->getResult(0)))
    return {};
  rows.back() = 1;
  return shapeOf(operand) == rows ? skipReshapes(operand) : Value();
}

template <class Reduction>
bool reducesRows(Value result, Value input) {
  auto op = result ? skipReshapes(result).getDefiningOp<Reduction>() : nullptr;
  return op && op.getInput() == input &&
         cast<ttir::ReductionOp>(*op).getDims() == Dims{rankOf(input) - 1};
}

/// The other operand, if `tensor` is the maximum of that and this constant; else null.
Value underMaximum(Value tensor, double bound) {
  Operation *maximum = producer(tensor, Kind::Maximum);
  for (unsigned side : {0, 1})
    if (maximum && isSplatOf(maximum->getOperand(side), bound) &&
        sizeOf(maximum->getOperand(1 - side)) == sizeOf(tensor))
      return skipReshapes(maximum->getOperand(1 - side));
  return {};
}

/// `x`, if `tensor` is `where(x == -inf, 0, x)`; else null.
Value underGuard(Value tensor) {
  Operation *choice = producer(tensor, Kind::Where);
  Operation *test = choice ? producer(choice->getOperand(0), Kind::Eq) : nullptr;
  bool isGuard = test && test->getOperand(0) == choice->getOperand(2) &&
                 isSplatOf(test->getOperand(1), -INFINITY) && isSplatOf(choice->getOperand(1), 0);
  return isGuard ? choice->getOperand(2) : Value();
}

/// `x`, if `tensor` is `where(x != x, 0, x)` and nothing else uses either; else null.
Value underNanGuard(Value tensor) {
  Operation *choice = producer(tensor, Kind::Where);
  Operation *test = choice ? producer(choice->getOperand(0), Kind::Ne) : nullptr;
  if (!test || !tensor.hasOneUse() || !test->hasOneUse() || !isSplatOf(choice->getOperand(1), 0))
    return {};
  Value x = choice->getOperand(2);
  return x.hasNUses(3) && llvm::count(test->getOperands(), x) == 2 ? x : Value();
}

/// The ops of one attention, from the last back.
struct Pattern {
  /// Whether `values` is the product of a softmax's weights and the values.
  bool match(ttir::DotGeneralOp op) {
    values = op;
    Value weights = skipPrivateSteps(op.getLhs());
    // One NaN among a softmax's terms makes their sum NaN, and so all weights of the row.
    Value unguarded = underNanGuard(weights);
    nanRowsAreZero = bool(unguarded);
    Operation *division = producer(unguarded ? unguarded : weights, Kind::Div);
    if (division && weights.hasOneUse()) {
      result = op;
      weights = division->getOperand(0);
      return reducesRows<ttir::SumOp>(valueOfEachRow(division), weights) && matchWeights(weights);
    }
    maskedRowsAreZero = true;
    return matchLateDivision(weights) && matchWeights(weights);
  }

  bool matchLateDivision(Value weights) {
    Value sums = values;
    while (sums.hasOneUse() && isa<ttir::ReshapeOp>(*sums.user_begin()))
      sums = sums.user_begin()->getResult(0);
    Operation *division = sums.hasOneUse() ? *sums.user_begin() : nullptr;
    if (!isOfKind(division, Kind::Div) || division->getOperand(0) != sums)
      return false;
    result = division->getResult(0);
    Value total = valueOfEachRow(division);
    return total && total.hasOneUse() && shapeOf(sums).back() == shapeOf(values).back() &&
           reducesRows<ttir::SumOp>(underMaximum(total, 1), weights);
  }

  bool matchWeights(Value weights) {
    Operation *exp = producer(weights, Kind::Exp);
    Operation *difference = exp ? producer(exp->getOperand(0), Kind::Subtract) : nullptr;
    // Weights that something else needs, such as a gradient, have to be stored anyway.
    if (!difference || !weights.hasNUses(2) || !elementOf(weights).isF32() ||
        shapeOf(weights).back() != shapeOf(values.getLhs()).back())
      return false;
    Value largest = valueOfEachRow(difference);
    if (maskedRowsAreZero)
      largest = underGuard(largest);
    else if (Value unbounded = underMaximum(largest, -INFINITY))
      largest = unbounded;
    Value scores = difference->getOperand(0);
    return reducesRows<ttir::MaxOp>(largest, scores) && matchScores(scores);
  }

  bool matchScores(Value scores) {
    Operation *op = scores.getDefiningOp();
    if (!op || sizeOf(scores) != sizeOf(values.getLhs()) || ++visited > 4 * maxScoreOps)
      return false;
    if (auto dot = dyn_cast<ttir::DotGeneralOp>(op)) {
      keys = dot;
      return shapeOf(dot) == shapeOf(values.getLhs());
    }
    auto elementwise = dyn_cast<ElementwiseOp>(op);
    bool canCompute = elementwise && fusionKindOf(op) == FusionKind::Pointwise;
    if (!(canCompute || isa<ttir::ReshapeOp>(op)) || path.size() == maxScoreOps)
      return false;
    for (OpOperand &operand : op->getOpOperands()) {
      path.push_back(&operand);
      if (matchScores(operand.get()))
        return true;
      path.pop_back();
    }
    return false;
  }

  Value result;
  bool maskedRowsAreZero = false, nanRowsAreZero = false;
  /// The products with each.
  ttir::DotGeneralOp values, keys;
  /// The operands by which the scores come from `keys`.
  SmallVector<OpOperand *> path;
  size_t visited = 0;
};

Value skipBroadcast(Value tensor) {
  auto broadcast = tensor.getDefiningOp<ttir::BroadcastOp>();
  return broadcast ? broadcast.getInput() : tensor;
}

/// `where(mask, 0, -inf)` or the like, if that gives `tensor`. The body then makes the choice, so
/// that only the mask is stored, at a quarter of the size.
Operation *choiceOfConstants(Value tensor) {
  Operation *op = producer(skipBroadcast(tensor), Kind::Where);
  return op && llvm::all_of(op->getOperands().drop_front(), ttir::splatValue) ? op : nullptr;
}

/// Where a `where` does not choose a masked score; null unless exactly one of its sides is that.
Tensor visibleAfterChoice(ttir::Builder &b, Operation *choice) {
  auto masks = [&](unsigned side) {
    return isSplatOf(choice->getOperand(side), [](double score) { return score <= maskedScore; });
  };
  if (masks(1) == masks(2))
    return {};
  Tensor condition = Tensor(b, skipBroadcast(choice->getOperand(0))).toBool();
  return masks(2) ? condition : ~condition;
}

/// Where the op that takes `scores` leaves a key visible; null if it is no mask. A mask's broadcast
/// is left out, so that a row is searched once for all heads.
Tensor visibleAfter(ttir::Builder &b, OpOperand &scores) {
  Operation *op = scores.getOwner();
  unsigned number = scores.getOperandNumber();
  if (isOfKind(op, Kind::Where) && number != 0)
    return visibleAfterChoice(b, op);
  if (!isOfKind(op, Kind::Add) || ttir::splatValue(op->getOperand(1 - number)))
    return {};
  Value bias = op->getOperand(1 - number);
  if (Operation *choice = choiceOfConstants(bias))
    return visibleAfterChoice(b, choice);
  return ~(Tensor(b, skipBroadcast(bias)).atLeastF32() <= maskedScore);
}

/// The first key that each query sees, and the one after the last, as [B, M]. Null without a mask.
std::pair<Tensor, Tensor> visibleRange(ttir::Builder &b, Pattern &pattern) {
  Size keys = shapeOf(pattern.keys)[2];
  Tensor visible;
  Shape shape;
  for (OpOperand *scores : pattern.path) {
    Operation *op = scores->getOwner();
    if (widensFloats(op) || (!visible && isa<ttir::ReshapeOp>(op)))
      continue;
    shape = visible ? shape : shapeOf(op->getResult(0));
    Tensor byThis = shape.back() == keys ? visibleAfter(b, *scores) : Tensor();
    if (!byThis)
      break;
    visible = visible ? visible & byThis : byThis;
  }
  if (!visible || visible.rank() == 0 || visible.size(-1) != keys)
    return {};

  Tensor position = visible.indicesAlong(-1), count = sizeLike(position, keys);
  Tensor begin = where(visible, position, count).min(-1);
  Tensor end = where(visible, position + 1, 0).max(-1);
  // A finite mask on every key leaves them all the same weight.
  Tensor seesAny = end > 0;
  shape.back() = 1;
  auto forEachQuery = [&](Tensor bound) {
    return bound.broadcastTo(shape).reshape(shapeOf(pattern.keys).drop_back());
  };
  return {forEachQuery(where(seesAny, begin, 0)), forEachQuery(where(seesAny, end, count))};
}

/// Repeats the ops on the scores for one score. Their other operands become the op's extras.
void fillBody(ttir::Builder &b, ttir::AttendOp attend, Pattern &pattern) {
  Block *body = &attend.getBody().emplaceBlock();
  OpBuilder bodyBuilder = OpBuilder::atBlockEnd(body);
  auto addArgument = [&](Type element) -> Value {
    return body->addArgument(tensorType({}, element), b.location);
  };
  auto addExtra = [&](Value tensor, const Shape &shape) {
    attend.getExtrasMutable().append(b.broadcast(tensor, shape).reshape(shapeOf(pattern.keys)));
    return addArgument(elementOf(tensor));
  };
  auto repeat = [&](Operation *op, function_ref<Value(Value)> scalarOf) -> Value {
    SmallVector<Value> operands = llvm::map_to_vector(op->getOperands(), scalarOf);
    Operation *copy = bodyBuilder.clone(*op);
    copy->setOperands(operands);
    copy->getResult(0).setType(tensorType({}, elementOf(op->getResult(0))));
    return copy->getResult(0);
  };

  Value score = addArgument(b.builder.getF32Type());
  score = ttir::Builder(bodyBuilder, b.location).cast(score, elementOf(pattern.keys));
  for (OpOperand *scores : llvm::reverse(pattern.path)) {
    Operation *op = scores->getOwner();
    if (isa<ttir::ReshapeOp>(op))
      continue;
    auto asExtra = [&](Value tensor) { return addExtra(tensor, shapeOf(op->getResult(0))); };
    score = repeat(op, [&](Value operand) {
      if (operand == scores->get())
        return score;
      Operation *choice = choiceOfConstants(operand);
      return choice ? repeat(choice, asExtra) : asExtra(operand);
    });
  }
  ttir::YieldOp::create(bodyBuilder, b.location, score);
}

/// Whether the kernel can compute it from its operands as they are, in f32. Weights are better
/// packed.
bool suitsKernel(ttir::DotGeneralOp op, Size headSize) {
  auto isKept = [&](Value operand) {
    Type element = elementOf(operand);
    return isCommonFloat(element) && (element == elementOf(op) || elementOf(op).isF32());
  };
  return fusionKindOf(op) == FusionKind::Anchor && llvm::all_of(op->getOperands(), isKept) &&
         !isWeight(op.getRhs()) && headSize.isStatic() && headSize != 0 &&
         surely(headSize <= ttir::maxHeadSize);
}

/// Many queries on few keys are quicker as separate matmuls, whose scores stay in the cache. A mask
/// may spare some of the work.
bool pays(ttir::DotGeneralOp keys, bool hasMask) {
  int64_t fewestKeys = hasMask ? 128 : 1024;
  return shapeOf(keys)[1] == 1 || shapeOf(keys)[2].typical() >= fewestKeys;
}

void fuse(ttir::DotGeneralOp op) {
  Pattern pattern;
  if (!suitsKernel(op, shapeOf(op).back()) || !pattern.match(op) ||
      !suitsKernel(pattern.keys, shapeOf(pattern.keys.getLhs()).back()))
    return;
  OpBuilder builder(pattern.result.getDefiningOp());
  ttir::Builder b(builder, op.getLoc());
  auto [begin, end] = visibleRange(b, pattern);
  if (!pays(pattern.keys, /*hasMask=*/static_cast<bool>(begin)))
    return;
  if (!begin) {
    Type i32 = builder.getI32Type();
    begin = b.zeros(shapeOf(op).drop_back(), i32);
    end = b.size(shapeOf(pattern.keys)[2], i32).broadcastTo(begin.shape());
  }

  // A cache of 16 bits is widened as it is read, and not as a whole.
  Value key = b.permute(withoutWidening(b, pattern.keys.getRhs()), {0, 2, 1});
  Value value = withoutWidening(b, op.getRhs());
  auto attend = ttir::AttendOp::create(builder, b.location, typeOf(op).clone(builder.getF32Type()),
                                       pattern.keys.getLhs(), key, value, begin, end,
                                       /*extras=*/ValueRange(), pattern.maskedRowsAreZero,
                                       pattern.nanRowsAreZero);
  builder.setInsertionPoint(attend);
  fillBody(b, attend, pattern);
  builder.setInsertionPointAfter(attend);
  Tensor result = b.reshape(attend, shapeOf(pattern.result)).to(elementOf(pattern.result));
  pattern.result.replaceAllUsesWith(result);
}

} // namespace

LogicalResult fuseAttention(ModuleOp module, const Target &target) {
  if (!target.isExact)
    module.walk(fuse);
  return success();
}

} // namespace tenon::cpu
