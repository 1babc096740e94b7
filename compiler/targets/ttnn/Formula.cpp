#include "compiler/targets/ttnn/Formula.h"

#include "compiler/support/Constants.h"
#include "compiler/targets/cpu/prepare/Operands.h"

using namespace mlir;

namespace tenon::ttnn {
namespace {

bool removeOne(SmallVector<Value> &tensors, Value tensor) {
  Value *found = llvm::find(tensors, skipCasts(tensor));
  if (found == tensors.end())
    return false;
  tensors.erase(found);
  return true;
}

} // namespace

bool hasDeviceFloats(Value tensor) {
  return elementOf(tensor).isF32() || elementOf(tensor).isBF16();
}

Value skipCasts(Value tensor) {
  Operation *op = tensor ? tensor.getDefiningOp() : nullptr;
  bool isCast = cpu::isOfKind(op, Kind::Typecast) && hasDeviceFloats(tensor) &&
                hasDeviceFloats(op->getOperand(0));
  return isCast ? skipCasts(op->getOperand(0)) : tensor;
}

Value asReadBy(Value x, Value result) {
  // More than the ops of any one layer.
  constexpr size_t maxSteps = 64;
  llvm::SetVector<Value> steps;
  steps.insert(result);
  for (size_t next = 0; next < std::min(steps.size(), maxSteps); ++next) {
    Value step = steps[next];
    if (skipCasts(step) == x && elementOf(step).isBF16())
      return step;
    if (Operation *op = step == x ? nullptr : step.getDefiningOp())
      steps.insert_range(op->getOperands());
  }
  return x;
}

Value skipForm(Value tensor) {
  tensor = skipCasts(tensor);
  auto reshape = tensor ? tensor.getDefiningOp<ttir::ReshapeOp>() : nullptr;
  return reshape ? skipForm(reshape.getInput()) : tensor;
}

Operation *producer(Value tensor, Kind kind) {
  Operation *op = tensor ? skipCasts(tensor).getDefiningOp() : nullptr;
  return cpu::isOfKind(op, kind) ? op : nullptr;
}

Value argumentOf(Value tensor, Kind kind) {
  Operation *op = producer(tensor, kind);
  return op ? skipCasts(op->getOperand(0)) : Value();
}

std::optional<double> numberOf(Value tensor) {
  ElementsAttr splat = ttir::splatValue(tensor);
  if (!splat || !hasDeviceFloats(tensor))
    return std::nullopt;
  return FloatElements(splat)[0];
}

SmallVector<std::pair<Value, Value>, 2> eitherOrder(Value tensor, Kind kind) {
  Operation *op = producer(tensor, kind);
  if (!op)
    return {};
  Value lhs = skipCasts(op->getOperand(0)), rhs = skipCasts(op->getOperand(1));
  return {{lhs, rhs}, {rhs, lhs}};
}

Value besideNumber(Value tensor, Kind kind, double number) {
  for (auto [x, other] : eitherOrder(tensor, kind))
    if (numberOf(other) == number)
      return x;
  return {};
}

Product::Product(Value tensor, Value whole) { include(tensor, skipCasts(whole), 1, 0); }

void Product::include(Value tensor, Value whole, int exponent, int depth) {
  // Deep enough for any activation or norm. Each level may triple the number of factors.
  constexpr int maxDepth = 5;
  tensor = skipCasts(tensor);
  Value open = tensor != whole && depth < maxDepth ? tensor : Value();
  auto includeOperand = [&](Operation *op, unsigned number, int sign) {
    include(op->getOperand(number), whole, exponent * sign, depth + 1);
  };
  Operation *power = producer(open, Kind::Pow);
  double count = power ? numberOf(power->getOperand(1)).value_or(0) : 0;

  if (std::optional<double> number = numberOf(tensor)) {
    scale *= std::pow(*number, exponent);
    hasBf16Constant |= elementOf(tensor).isBF16();
  } else if (Operation *op = producer(open, Kind::Multiply)) {
    includeOperand(op, 0, 1);
    includeOperand(op, 1, 1);
  } else if (Operation *op = producer(open, Kind::Div)) {
    includeOperand(op, 0, 1);
    includeOperand(op, 1, -1);
  } else if (Operation *op = producer(open, Kind::Neg)) {
    scale = -scale;
    includeOperand(op, 0, 1);
  } else if (Operation *op = producer(open, Kind::Square)) {
    includeOperand(op, 0, 1);
    includeOperand(op, 0, 1);
  } else if (count == 2 || count == 3) {
    for (int i = 0; i < count; ++i)
      includeOperand(power, 0, 1);
  } else {
    (exponent > 0 ? factors : divisors).push_back(tensor);
  }
}

bool Product::removeFactor(Value factor) { return removeOne(factors, factor); }
bool Product::removeDivisor(Value divisor) { return removeOne(divisors, divisor); }

bool Product::isNumber(double wanted) const {
  APFloat rounded(wanted);
  bool losesInfo = false;
  rounded.convert(APFloat::BFloat(), APFloat::rmNearestTiesToEven, &losesInfo);
  // A product of constants has been rounded a few times.
  bool isNear = std::abs(scale - wanted) <= 0x1p-21 * std::abs(wanted);
  return factors.empty() && divisors.empty() &&
         (isNear || (hasBf16Constant && scale == rounded.convertToDouble()));
}

Value underScale(Value tensor, double scale) {
  // `x` may itself be a product, so each step is tried in turn.
  for (Value x = skipCasts(tensor); x;) {
    if (Product rest(tensor, x); rest.removeFactor(x) && rest.isNumber(scale))
      return x;
    Value inner = argumentOf(x, Kind::Neg);
    if (!inner)
      inner = argumentOf(x, Kind::Div);
    for (auto [factor, other] : eitherOrder(x, Kind::Multiply))
      if (numberOf(other))
        inner = factor;
    x = inner;
  }
  return {};
}

bool isPerRow(Value operand, Value matrix) {
  Shape rows = shapeOf(matrix);
  if (rows.empty() || rankOf(operand) > rankOf(matrix))
    return false;
  rows.back() = 1;
  return ttir::withRank(shapeOf(operand), rankOf(matrix)) == rows;
}

bool isPerColumn(Value operand, Value matrix) {
  return rankOf(operand) > 0 && rankOf(matrix) > 0 && sizeOf(operand) == shapeOf(operand).back() &&
         sizeOf(operand) == shapeOf(matrix).back();
}

Value underRowReduction(Value tensor, Kind combiner) {
  auto op = tensor ? skipForm(tensor).getDefiningOp<ttir::ReductionOp>() : nullptr;
  if (!op || op.getCombiner() != combiner)
    return {};
  Value x = op->getOperand(0);
  Dims dims = op.getDims();
  // It may also name dimensions of size 1.
  bool reducesRows = !dims.empty() && dims.back() == rankOf(x) - 1 &&
                     ttir::pick(shapeOf(x), dims).product() == shapeOf(x).back();
  return reducesRows ? skipCasts(x) : Value();
}

} // namespace tenon::ttnn
