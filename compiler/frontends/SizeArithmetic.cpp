#include "compiler/frontends/SizeArithmetic.h"

#include "compiler/support/Constants.h"
#include "compiler/support/Limits.h"
#include "compiler/support/sizes/Symbols.h"
#include "compiler/ttir/ir/Ops.h"
#include "compiler/ttir/ir/Shapes.h"

#include "mlir/Dialect/Utils/IndexingUtils.h"
#include "llvm/Support/SaveAndRestore.h"

using namespace mlir;

namespace tenon {
namespace {

using enum EltwiseOpType;
using Sizes = std::optional<Shape>;

/// No list that an op needs is longer, but a splat may claim to be.
constexpr int64_t maxLength = 1 << 16;

Size isTrue(Claim claim) { return select(claim, 1, 0); }
Size isNotZero(Size x) { return isTrue(x > 0) + isTrue(x < 0); }

/// Rounds towards zero, as the op does.
Size truncatedQuotient(Size dividend, Size divisor) {
  if (surely(divisor < 0))
    return -truncatedQuotient(dividend, -divisor);
  if (!surely(divisor > 0))
    return Size::unknown();
  return select(dividend >= 0, dividend / divisor, -(-dividend / divisor));
}

/// One element of an op's result, or an unknown size. Bools are 0 and 1.
Size apply(EltwiseOpType kind, const Shape &operands, bool isOnBools) {
  Size x = operands.front(), y = operands.back();
  switch (kind) {
  case Add:
    return isOnBools ? max(x, y) : x + y;
  case Subtract:
    return x - y;
  case Multiply:
    return x * y;
  case Div:
    return truncatedQuotient(x, y);
  case Remainder:
    return x - y * truncatedQuotient(x, y);
  case Neg:
    return -x;
  case Abs:
    return max(x, -x);
  case Sign:
    return clamp(x, -1, 1);
  case Maximum:
    return max(x, y);
  case Minimum:
    return min(x, y);
  case Lt:
    return isTrue(x < y);
  case Le:
    return isTrue(x <= y);
  case Gt:
    return isTrue(x > y);
  case Ge:
    return isTrue(x >= y);
  case Eq:
    return 1 - isNotZero(x - y);
  case Ne:
    return isNotZero(x - y);
  case Where:
    return select(x > 0, operands[1], operands[2]);
  case Typecast:
    return x;
  case BitwiseAnd:
    return isOnBools ? min(x, y) : Size::unknown();
  case BitwiseOr:
    return isOnBools ? max(x, y) : Size::unknown();
  case BitwiseNot:
    return isOnBools ? 1 - x : Size::unknown();
  default:
    return Size::unknown();
  }
}

/// Operand `number` of the op of this kind that gives `tensor`; null if there is no such op.
Value operandOf(Value tensor, EltwiseOpType kind, unsigned number) {
  auto op = tensor ? tensor.getDefiningOp<ElementwiseOp>() : nullptr;
  return op && op.getKind() == kind ? op->getOperand(number) : nullptr;
}

bool isConstant(Value tensor, int64_t expected) {
  ElementsAttr value = tensor ? ttir::splatValue(tensor) : nullptr;
  return value && elementBits(value, 0) == uint64_t(expected);
}

struct Division {
  Value dividend, divisor;
};

/// `x % y != 0`
bool testsRemainder(Value test, Division division) {
  Value remainder = operandOf(test, Ne, 0);
  return isConstant(operandOf(test, Ne, 1), 0) &&
         operandOf(remainder, Remainder, 0) == division.dividend &&
         operandOf(remainder, Remainder, 1) == division.divisor;
}

/// NumPy's `x // y` is written `where(sign(x) != sign(y) & x % y != 0, x / y - 1, x / y)`. Taken
/// step by step, that would give a formula of the same value in which no proof can see a quotient.
std::optional<Division> matchFloorDivision(Value tensor) {
  Value quotient = operandOf(tensor, Where, 2);
  Division division{operandOf(quotient, Div, 0), operandOf(quotient, Div, 1)};
  if (!division.dividend)
    return std::nullopt;
  Value lower = operandOf(tensor, Where, 1);
  Value condition = operandOf(tensor, Where, 0);
  Value signsDiffer = operandOf(condition, BitwiseAnd, 0);
  bool matches = operandOf(lower, Subtract, 0) == quotient &&
                 isConstant(operandOf(lower, Subtract, 1), 1) &&
                 operandOf(operandOf(signsDiffer, Ne, 0), Sign, 0) == division.dividend &&
                 operandOf(operandOf(signsDiffer, Ne, 1), Sign, 0) == division.divisor &&
                 testsRemainder(operandOf(condition, BitwiseAnd, 1), division);
  return matches ? std::optional(division) : std::nullopt;
}

/// Likewise, `x % y` is written `where((r < 0) != (y < 0) & r != 0, r + y, r)`, for C's remainder.
std::optional<Division> matchFloorRemainder(Value tensor) {
  Value remainder = operandOf(tensor, Where, 2);
  Division division{operandOf(remainder, Remainder, 0), operandOf(remainder, Remainder, 1)};
  if (!division.dividend)
    return std::nullopt;
  Value higher = operandOf(tensor, Where, 1);
  Value condition = operandOf(tensor, Where, 0);
  auto testsSign = [&](unsigned side, Value tested) {
    Value test = operandOf(operandOf(condition, BitwiseAnd, 0), Ne, side);
    return operandOf(test, Lt, 0) == tested && isConstant(operandOf(test, Lt, 1), 0);
  };
  bool matches = operandOf(higher, Add, 0) == remainder &&
                 operandOf(higher, Add, 1) == division.divisor && testsSign(0, remainder) &&
                 testsSign(1, division.divisor) &&
                 testsRemainder(operandOf(condition, BitwiseAnd, 1), division);
  return matches ? std::optional(division) : std::nullopt;
}

class Interpreter {
public:
  explicit Interpreter(const Evaluator &evaluateConstant) : evaluateConstant(evaluateConstant) {}

  Sizes get(Value tensor) {
    if (!elementOf(tensor).isInteger() || !typeOf(tensor).hasStaticShape() ||
        staticSizeOf(tensor) > maxLength)
      return std::nullopt;
    if (auto found = known.find(tensor); found != known.end())
      return found->second;
    Sizes sizes = staticSizeOf(tensor) == 0 ? Shape() : fromConstant(tensor, /*mayRun=*/false);
    Operation *op = tensor.getDefiningOp();
    if (!sizes && op && depth < maxDepth) {
      llvm::SaveAndRestore deeper(depth, depth + 1);
      sizes = interpret(op);
    }
    if (!sizes)
      sizes = fromConstant(tensor, /*mayRun=*/true);
    return known[tensor] = sizes;
  }

private:
  Sizes fromConstant(Value tensor, bool mayRun) {
    ElementsAttr value;
    if (!matchPattern(tensor, m_Constant(&value)))
      value = ttir::splatValue(tensor);
    if (!value && mayRun && evaluateConstant)
      value = evaluateConstant(tensor);
    if (!value)
      return std::nullopt;
    Shape sizes;
    for (int64_t i = 0; i < staticSizeOf(tensor); ++i) {
      APInt bits = elementBits(value, isSplat(value) ? 0 : i);
      bool isSigned = info(elementOf(tensor)).isSigned();
      sizes.push_back(isSigned ? bits.getSExtValue() : int64_t(bits.getLimitedValue(INT64_MAX)));
    }
    return sizes;
  }

  Sizes interpret(Operation *op) {
    Value result = op->getResult(0);
    return TypeSwitch<Operation *, Sizes>(op)
        .Case([&](ttir::SizeOp size) { return inRange(size.getValue(), result); })
        .Case([&](ttir::ReshapeOp reshape) { return get(reshape.getInput()); })
        .Case(
            [&](ttir::BroadcastOp broadcast) { return broadcastTo(broadcast.getInput(), result); })
        .Case<ttir::ArangeOp, ttir::SliceStaticOp, ttir::PermuteOp, ttir::ReverseOp,
              ttir::GatherSlicesOp, ttir::ConcatOp, ttir::ReductionOp, ElementwiseOp>(
            [&](auto known) { return interpret(known); })
        .Default(Sizes());
  }

  /// The elements of `input` that `source` names for each position of `result`.
  Sizes rearrange(Value input, Value result, function_ref<Dims(Dims)> source) {
    Sizes elements = get(input);
    if (!elements)
      return std::nullopt;
    Dims inputStrides = ttir::withRank(shapeOf(input), rankOf(result)).strides().staticValues();
    Dims resultStrides = computeStrides(staticShapeOf(result));
    Shape sizes;
    for (int64_t position : llvm::seq(staticSizeOf(result)))
      sizes.push_back(
          (*elements)[linearize(source(delinearize(position, resultStrides)), inputStrides)]);
    return sizes;
  }

  Sizes broadcastTo(Value input, Value result) {
    Shape shape = ttir::withRank(shapeOf(input), rankOf(result));
    return rearrange(input, result, [&](Dims at) {
      for (auto [coordinate, size] : llvm::zip(at, shape))
        if (size == 1)
          coordinate = 0;
      return at;
    });
  }

  Sizes interpret(ttir::SliceStaticOp op) {
    Shape begins = op.getBegins();
    if (!begins.isStatic())
      return std::nullopt;
    return rearrange(op.getInput(), op, [&](Dims at) {
      for (auto [coordinate, begin, step] : llvm::zip(at, begins, op.getStep()))
        coordinate = begin.staticValue() + coordinate * step;
      return at;
    });
  }

  static Sizes interpret(ttir::ArangeOp op) {
    if (rankOf(op) != 1)
      return std::nullopt;
    Shape sizes;
    for (int64_t position : llvm::seq(staticSizeOf(op)))
      sizes.push_back(Size(position) * op.getStep() + op.getStart());
    return inRange(sizes, op);
  }

  Sizes interpret(ttir::PermuteOp op) {
    Dims back = ttir::inverseOrder(op.getPermutation());
    return rearrange(op.getInput(), op, [&](const Dims &at) { return ttir::pick(at, back); });
  }

  Sizes interpret(ttir::ReverseOp op) {
    return rearrange(op.getInput(), op, [&](Dims at) {
      for (int64_t dim : op.getDimensions())
        at[dim] = staticShapeOf(op)[dim] - 1 - at[dim];
      return at;
    });
  }

  /// Only of single elements of a vector.
  Sizes interpret(ttir::GatherSlicesOp op) {
    if (op.getSizes() != Shape{1} || op.getStarts().size() != 1)
      return std::nullopt;
    Sizes elements = get(op.getInput());
    Sizes starts = elements ? get(op.getStarts().front()) : std::nullopt;
    if (!starts || !starts->isStatic())
      return std::nullopt;
    Shape sizes;
    for (int64_t start : starts->staticValues())
      sizes.push_back((*elements)[std::clamp<int64_t>(start, 0, elements->size() - 1)]);
    return sizes;
  }

  /// Only of all elements.
  Sizes interpret(ttir::ReductionOp op) {
    Value result = op->getResult(0);
    Sizes elements = staticSizeOf(result) == 1 ? get(op->getOperand(0)) : std::nullopt;
    if (!elements || elements->empty())
      return std::nullopt;
    Size total = elements->front();
    for (Size element : elements->drop_front())
      total = apply(op.getCombiner(), {total, element}, elementOf(result).isInteger(1));
    return inRange(total, result);
  }

  Sizes interpret(ttir::ConcatOp op) {
    int64_t rows = llvm::product_of(staticShapeOf(op).take_front(op.getAxis()));
    Shape sizes;
    for (int64_t row : llvm::seq(rows))
      for (Value input : op.getInputs()) {
        Sizes elements = get(input);
        if (!elements)
          return std::nullopt;
        size_t length = elements->size() / rows;
        sizes.append(elements->slice(row * length, length));
      }
    return sizes;
  }

  Sizes interpret(ElementwiseOp op) {
    Value result = op->getResult(0);
    std::optional<Division> quotient = matchFloorDivision(result);
    std::optional<Division> division = quotient ? quotient : matchFloorRemainder(result);
    SmallVector<Value> inputs = op->getOperands();
    if (division)
      inputs = {division->dividend, division->divisor};
    SmallVector<Shape> operands;
    for (Value input : inputs) {
      Sizes elements = broadcastTo(input, result);
      if (!elements)
        return std::nullopt;
      operands.push_back(*elements);
    }

    bool givesBools = elementOf(result).isInteger(1);
    EltwiseOpType kind = op.getKind();
    Shape sizes;
    for (int64_t position : llvm::seq(staticSizeOf(result))) {
      Shape at = llvm::map_to_vector(operands, [&](const Shape &all) { return all[position]; });
      if (division && !surely(at[1] > 0))
        return std::nullopt;
      if (division)
        sizes.push_back(quotient ? at[0] / at[1] : at[0] % at[1]);
      else if (kind == Typecast && givesBools)
        sizes.push_back(isNotZero(at[0]));
      else
        sizes.push_back(apply(kind, at, givesBools));
    }
    return inRange(sizes, result);
  }

  /// Formulas do not wrap as the tensor's elements do, so each call checks that they need not.
  static Sizes inRange(const Shape &sizes, Value tensor) {
    const ElementInfo &element = info(elementOf(tensor));
    int64_t least = element.isSigned() ? llvm::minIntN(element.bits) : 0;
    int64_t most =
        llvm::maxIntN(std::min(element.isSigned() ? element.bits : element.bits + 1, 64));
    for (Size size : sizes) {
      if (size.isUnknown() || surely(size < least) || surely(size > most))
        return std::nullopt;
      // The runtime's own arithmetic has 64 bits, and checks for overflow.
      Symbols &symbols = Symbols::of(tensor.getContext());
      if (least != INT64_MIN)
        symbols.checkOnly(size >= least);
      if (most != INT64_MAX)
        symbols.checkOnly(size <= most);
    }
    return sizes;
  }

  const Evaluator &evaluateConstant;
  DenseMap<Value, Sizes> known;
  int64_t depth = 0;
};

} // namespace

std::optional<Shape> evaluateSizes(Value tensor, const Evaluator &evaluateConstant) {
  return Interpreter(evaluateConstant).get(tensor);
}

} // namespace tenon
