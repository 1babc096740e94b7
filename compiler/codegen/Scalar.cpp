#include "compiler/codegen/Scalar.h"

#include "compiler/codegen/Convert.h"
#include "compiler/codegen/Transcendental.h"
#include "compiler/support/Constants.h"
#include "compiler/ttir/ir/Ops.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"

using namespace mlir;

namespace tenon::cpu {
namespace {

using enum EltwiseOpType;

bool isNarrowFloat(Type element) { return isa<FloatType>(element) && info(element).bits < 32; }

/// The ops that read the same for floats and signed integers.
Expr commonBody(EltwiseOpType kind, Expr x, Expr y) {
  switch (kind) {
  case Abs:
    return x.abs();
  case Neg:
    return -x;
  case Square:
    return x * x;
  case Add:
    return x + y;
  case Subtract:
    return x - y;
  case Multiply:
    return x * y;
  case Eq:
    return x.eq(y);
  case Ne:
    return x.ne(y);
  case Lt:
    return x.lt(y);
  case Le:
    return x.le(y);
  case Gt:
    return x.gt(y);
  case Ge:
    return x.ge(y);
  default:
    return {};
  }
}

Expr extreme(bool isMaximum, Expr x, Expr y) {
  APFloat bound(0.0);
  if (matchPattern(x.value, m_ConstantFloat(&bound)))
    std::swap(x, y);
  if (!matchPattern(y.value, m_ConstantFloat(&bound)) || bound.isNaN())
    return isMaximum ? x.apply<arith::MaximumFOp>(y) : x.apply<arith::MinimumFOp>(y);
  // Against a number, one instruction will do, unless that is the zero which must beat the other.
  if (bound.isZero() && bound.isNegative() != isMaximum)
    return (isMaximum ? x.le(y) : x.ge(y)).select(y, x);
  return isMaximum ? x.atLeast(y) : x.atMost(y);
}

Expr floatBody(EltwiseOpType kind, Expr x, Expr y) {
  switch (kind) {
  case Sign:
    return x.gt(0).select(1, x.lt(0).select(-1, x));
  case Ceil:
    return x.apply<math::CeilOp>();
  case Floor:
    return x.apply<math::FloorOp>();
  case Round:
    return x.apply<math::RoundEvenOp>();
  case RoundAway:
    return x.apply<math::RoundOp>();
  case Sqrt:
    return x.apply<math::SqrtOp>();
  case Rsqrt:
    return x.like(1) / x.apply<math::SqrtOp>();
  case Isfinite:
    return x.abs().lt(HUGE_VAL);
  case Real:
    return x;
  case Imag:
    return x.like(0);
  case Complex:
    return makeComplex(x, y);
  case Div:
    return x / y;
  case Maximum:
  case Minimum:
    return extreme(kind == Maximum, x, y);
  default:
    return findTranscendental(kind) ? transcendental(kind, x, y) : commonBody(kind, x, y);
  }
}

/// The two divisions that would trap divide by one instead.
Expr integerDivision(EltwiseOpType kind, bool isSigned, Expr x, Expr y) {
  Expr byZero = y.eq(0), traps = byZero;
  if (isSigned)
    traps = traps | (y.eq(-1) & x.eq(x.code->constant(x.type(), APInt::getSignMask(x.bits()))));
  y = traps.select(1, y);
  if (kind == Div)
    return byZero.select(-1, isSigned ? x / y : x.apply<arith::DivUIOp>(y));
  return byZero.select(x, isSigned ? x.apply<arith::RemSIOp>(y) : x.apply<arith::RemUIOp>(y));
}

Expr integerPower(bool isSigned, Expr x, Expr y) {
  Code &code = *x.code;
  auto squareAndMultiply = [](Expr, const Exprs &state) -> Exprs {
    Expr power = state[0], base = state[1], exponent = state[2];
    return {(exponent & 1).ne(0).select(power * base, power), base * base, exponent >> 1};
  };
  Expr power =
      code.loop(code.integer(0), code.integer(x.bits()), {x.like(1), x, y}, squareAndMultiply)[0];
  return isSigned ? (y.lt(0) & x.abs().ne(1)).select(0, power) : power;
}

/// On i64.
Expr wideScale(Expr value, Expr multiplier, Expr shift, bool doubleRound) {
  shift = shift & 63;
  Expr product = value * multiplier, half = shift.like(1) << shift >> 1;
  if (doubleRound) {
    Expr nudge = shift.gt(31).select(shift.like(1 << 30), 0);
    half = product.lt(0).select(half - nudge, half + nudge);
  }
  return (product + half).apply<arith::ShRSIOp>(shift);
}

Expr applyScale(ArrayRef<Expr> operands, bool doubleRound) {
  auto scale = [&](function_ref<Expr(Expr)> widen) {
    return wideScale(widen(operands[0]), widen(operands[1]), widen(operands[2]), doubleRound);
  };
  Code &code = *operands[0].code;
  auto type = dyn_cast<VectorType>(operands[0].type());
  if (!type || type.getNumElements() == 1 || operands[0].bits() != 32)
    return scale([](Expr x) { return x.resize(64, true); }).resize(operands[0].bits());
  // The even lanes and then the odd ones, which CPUs multiply to 64 bits where they lie.
  int64_t lanes = type.getNumElements();
  auto half = [&](int64_t skipped) {
    Expr pairs = scale([&](Expr x) {
      return (x.regroup(code.getI64Type()) << skipped).apply<arith::ShRSIOp>(32);
    });
    return pairs.regroup(code.getI32Type());
  };
  Expr even = half(32), odd = half(0);
  return code.shuffle(even, odd, lanes,
                      [&](int64_t lane) { return lane + lane % 2 * (lanes - 1); });
}

Expr integerBody(EltwiseOpType kind, bool isSigned, Expr x, Expr y) {
  auto less = [&](Expr a, Expr b) { return isSigned ? a.lt(b) : a.below(b); };
  int64_t width = x.bits();
  switch (kind) {
  case Abs:
    return isSigned ? x.abs() : x;
  case Sign:
    return isSigned ? x.atLeast(-1).atMost(1) : x.ne(0).resize(width);
  case BitwiseNot:
    return ~x;
  case BitwiseAnd:
    return x & y;
  case BitwiseOr:
    return x | y;
  case BitwiseXor:
    return x ^ y;
  case Popcount:
    return x.apply<math::CtPopOp>();
  case LeadingZeros:
    return x.apply<math::CountLeadingZerosOp>();
  case Add:
    return width == 1 ? x | y : x + y;
  case Div:
  case Remainder:
    return integerDivision(kind, isSigned, x, y);
  case Pow:
    return integerPower(isSigned, x, y);
  case Lt:
    return less(x, y);
  case Le:
    return ~less(y, x);
  case Gt:
    return less(y, x);
  case Ge:
    return ~less(x, y);
  case Maximum:
    return less(x, y).select(y, x);
  case Minimum:
    return less(y, x).select(y, x);
  case LogicalLeftShift:
    return y.below(width).select(x << y, 0);
  case LogicalRightShift:
    return y.below(width).select(x >> y, 0);
  case RightShift:
    return x.apply<arith::ShRSIOp>(y.apply<arith::MinUIOp>(width - 1));
  default:
    return commonBody(kind, x, y);
  }
}

/// What the bodies of reductions, scatters and sorts do with complex numbers. They are ordered by
/// their real parts first.
Expr complexBody(EltwiseOpType kind, Expr x, Expr y) {
  Expr a = realPart(x), b = imagPart(x), c = realPart(y), d = imagPart(y);
  switch (kind) {
  case Real:
    return a;
  case Imag:
    return b;
  case Neg:
    return makeComplex(-a, -b);
  case Add:
    return makeComplex(a + c, b + d);
  case Subtract:
    return makeComplex(a - c, b - d);
  case Square:
  case Multiply:
    return makeComplex(a * c - b * d, a * d + b * c);
  case Eq:
    return a.eq(c) & b.eq(d);
  case Ne:
    return a.ne(c) | b.ne(d);
  case Lt:
  case Le:
  case Gt:
  case Ge:
    return a.eq(c).select(commonBody(kind, b, d), commonBody(kind, a, c));
  case Maximum:
    return complexBody(Gt, x, y).select(x, y);
  case Minimum:
    return complexBody(Lt, x, y).select(x, y);
  default:
    return {};
  }
}

} // namespace

Type registerType(Type element) {
  if (element.isF32() || element.isF64())
    return element;
  return IntegerType::get(element.getContext(), info(element).bits);
}

Type accumulatorType(Type element) {
  return isNarrowFloat(element) ? Float32Type::get(element.getContext()) : element;
}

Expr scalarBody(EltwiseOpType kind, Type element, ArrayRef<Expr> operands) {
  Expr x = operands.front(), y = operands.back();
  if (kind == Where)
    return x.select(operands[1], y);
  if (kind == ApplyScale || kind == ApplyScaleDoubleRound)
    return applyScale(operands, kind == ApplyScaleDoubleRound);
  if (isa<ComplexType>(element))
    return complexBody(kind, x, y);
  if (!isa<FloatType>(element))
    return integerBody(kind, info(element).isSigned(), x, y);
  Type wide = accumulatorType(element);
  x = convert(x, element, wide);
  Expr result = floatBody(kind, x, operands.size() > 1 ? convert(y, element, wide) : x);
  return result.isFloat() ? convert(result, wide, element) : result;
}

bool hasScalarBody(ElementwiseOp op) {
  if (const Transcendental *function = findTranscendental(op.getKind());
      function && function->isLeftToLibrary())
    return false;
  return !isa<ComplexType>(elementOf(op->getOperands().back())) ||
         llvm::is_contained({Where, Typecast, BitcastConvert, Real, Imag, Neg, Add, Subtract,
                             Square, Multiply, Eq, Ne, Lt, Le, Gt, Ge, Maximum, Minimum},
                            op.getKind());
}

Expr scalarBody(ElementwiseOp op, ArrayRef<Expr> operands) {
  Type element = elementOf(op->getOperands().back()), result = elementOf(op->getResult(0));
  Expr x = operands.front();
  if (op.getKind() == Typecast)
    return convert(x, element, result);
  if (op.getKind() == BitcastConvert)
    return x.fromBits(registerType(result));
  if (auto clamp = dyn_cast<ttir::ClampOp>(op.getOperation())) {
    auto [min, max] = clamp.getBounds();
    x = scalarBody(Maximum, element, {x, x.code->constant(x.type(), scalarBits(min))});
    return scalarBody(Minimum, element, {x, x.code->constant(x.type(), scalarBits(max))});
  }
  return scalarBody(op.getKind(), element, operands);
}

Expr multiplyAdd(Type element, Expr lhs, Expr rhs, Expr sum, int64_t terms) {
  // So few products hide behind the store of their sum, and unfused they round as the library's do.
  constexpr int64_t fewTerms = 4;
  if (sum.isFloat() && terms > fewTerms)
    return lhs.apply<vector::FMAOp>(rhs, sum);
  return scalarBody(Add, element, {scalarBody(Multiply, element, {lhs, rhs}), sum});
}

Expr addNarrowProducts(Expr sum, Expr lhs, Expr rhs) {
  Code &code = *sum.code;
  bool isBytes = lhs.bits() == 8;
  Type factor = sum.isFloat() ? Type(code.getBF16Type()) : lhs.element();
  StringRef name = sum.isFloat() ? "avx512bf16.dpbf16ps."
                   : isBytes     ? "avx512.vpdpbusd."
                                 : "avx512.vpdpwssd.";
  // The narrowest form of the instructions has four lanes.
  int lanes = std::clamp<int>(sum.lanes(), 4, code.target.lanes(32));
  return code.inVectorsOf(
      lanes, {sum, lhs.regroup(code.getI32Type()), rhs.regroup(code.getI32Type())},
      [&](const Exprs &x) {
        return code.callIntrinsic("llvm.x86." + name + Twine(32 * lanes), x[0].type(),
                                  {x[0], x[1].regroup(factor), x[2].regroup(factor)});
      });
}

Expr addPairsInF32(Expr sum, Expr lhs, Expr rhs) {
  // A bf16 is the upper half of an f32.
  Type word = sum.code->getI32Type();
  auto first = [&](Expr pairs) { return (pairs.regroup(word) << 16).fromBits(sum.element()); };
  auto second = [&](Expr pairs) { return (pairs.regroup(word) & ~0xFFFF).fromBits(sum.element()); };
  Expr withFirst = first(lhs).fma(first(rhs), sum);
  return second(lhs).fma(second(rhs), withFirst);
}

int bodyCost(ElementwiseOp op) {
  Type element = elementOf(op->getOperands().back());
  int conversions = isNarrowFloat(element) || isNarrowFloat(elementOf(op->getResult(0))) ? 16 : 0;
  if (const Transcendental *function = findTranscendental(op.getKind()))
    return conversions + (element.isF64()       ? 400
                          : function->onVectors ? 32
                          : function->widened   ? 96
                                                : 400);
  return conversions +
         (llvm::is_contained({Div, Sqrt, Rsqrt, ApplyScale, ApplyScaleDoubleRound}, op.getKind())
              ? 8
              : 1);
}

} // namespace tenon::cpu
