#include "compiler/codegen/Expr.h"

#include "compiler/codegen/Code.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"
#include "mlir/IR/TypeUtilities.h"

using namespace mlir;
using Float = arith::CmpFPredicate;
using Integer = arith::CmpIPredicate;

namespace tenon::codegen {
namespace {

template <class FloatOp, class IntegerOp>
Expr arithmetic(const Expr &lhs, const Operand &rhs) {
  return lhs.isFloat() ? lhs.apply<FloatOp>(rhs) : lhs.apply<IntegerOp>(rhs);
}

Expr compare(const Expr &lhs, const Operand &other, Float onFloats, Integer onIntegers) {
  Code &code = *lhs.code;
  Value rhs = lhs.like(other);
  if (lhs.isFloat())
    return {code, arith::CmpFOp::create(code, onFloats, lhs.value, rhs)};
  return {code, arith::CmpIOp::create(code, onIntegers, lhs.value, rhs)};
}

} // namespace

Type Expr::element() const { return getElementTypeOrSelf(value); }

Type Expr::typeWith(Type element) const {
  auto vector = dyn_cast<VectorType>(type());
  return vector ? vector.clone(element) : element;
}

Expr Expr::like(const Operand &other) const {
  if (const auto *expr = std::get_if<Expr>(&other))
    return *expr;
  if (const auto *size = std::get_if<Size>(&other)) {
    if (size->isStatic())
      return like(size->staticValue());
    Expr scalar = code->size(*size).resize(bits());
    return isa<VectorType>(type()) ? code->splat(scalar, lanes()) : scalar;
  }
  const auto *whole = std::get_if<int64_t>(&other);
  if (!isFloat())
    return code->constant(type(), APInt(64, *whole).sextOrTrunc(bits()));
  double number = whole ? *whole : std::get<double>(other);
  APFloat rounded = FloatAttr::get(element(), number).getValue();
  return code->constant(type(), rounded.bitcastToAPInt());
}

Expr Expr::asBits() const { return fromBits(code->getIntegerType(bits())); }
Expr Expr::fromBits(Type element) const { return as<arith::BitcastOp>(element); }

Expr Expr::regroup(Type element) const {
  int64_t count = lanes() * bits() / element.getIntOrFloatBitWidth();
  return {*code, vector::BitCastOp::create(*code, VectorType::get(count, element), value)};
}

Expr Expr::resize(unsigned width, bool isSigned) const {
  Type element = code->getIntegerType(width);
  if (width < bits())
    return as<arith::TruncIOp>(element);
  return isSigned ? as<arith::ExtSIOp>(element) : as<arith::ExtUIOp>(element);
}

Expr Expr::operator+(const Operand &other) const {
  return arithmetic<arith::AddFOp, arith::AddIOp>(*this, other);
}
Expr Expr::operator-(const Operand &other) const {
  return arithmetic<arith::SubFOp, arith::SubIOp>(*this, other);
}
Expr Expr::operator*(const Operand &other) const {
  return arithmetic<arith::MulFOp, arith::MulIOp>(*this, other);
}
Expr Expr::operator/(const Operand &other) const {
  return arithmetic<arith::DivFOp, arith::DivSIOp>(*this, other);
}
Expr Expr::operator&(const Operand &other) const { return apply<arith::AndIOp>(other); }
Expr Expr::operator|(const Operand &other) const { return apply<arith::OrIOp>(other); }
Expr Expr::operator^(const Operand &other) const { return apply<arith::XOrIOp>(other); }
Expr Expr::operator<<(const Operand &other) const { return apply<arith::ShLIOp>(other); }
Expr Expr::operator>>(const Operand &other) const { return apply<arith::ShRUIOp>(other); }
Expr Expr::operator-() const { return isFloat() ? apply<arith::NegFOp>() : like(0) - *this; }
Expr Expr::operator~() const { return *this ^ -1; }

Expr Expr::eq(const Operand &other) const { return compare(*this, other, Float::OEQ, Integer::eq); }
Expr Expr::ne(const Operand &other) const { return compare(*this, other, Float::UNE, Integer::ne); }
Expr Expr::lt(const Operand &other) const {
  return compare(*this, other, Float::OLT, Integer::slt);
}
Expr Expr::le(const Operand &other) const {
  return compare(*this, other, Float::OLE, Integer::sle);
}
Expr Expr::gt(const Operand &other) const { return like(other).lt(*this); }
Expr Expr::ge(const Operand &other) const { return like(other).le(*this); }
Expr Expr::below(const Operand &other) const {
  return compare(*this, other, Float::OLT, Integer::ult);
}

Expr Expr::select(const Operand &ifTrue, const Operand &ifFalse) const {
  const Expr &typed = std::get<Expr>(std::holds_alternative<Expr>(ifTrue) ? ifTrue : ifFalse);
  // No CPU has lanes as wide as a complex<f64>, so it is chosen in halves.
  if (typed.bits() == 128 && isa<VectorType>(type())) {
    auto halves = [&](const Operand &choice) {
      return typed.like(choice).regroup(code->getI64Type());
    };
    Expr twice = code->shuffle(*this, *this, 2 * lanes(), [](int64_t lane) { return lane / 2; });
    return twice.select(halves(ifTrue), halves(ifFalse)).regroup(typed.element());
  }
  return apply<arith::SelectOp>(typed.like(ifTrue), typed.like(ifFalse));
}

Expr Expr::atLeast(const Operand &bound) const { return lt(bound).select(bound, *this); }
Expr Expr::atMost(const Operand &bound) const { return gt(bound).select(bound, *this); }
Expr Expr::abs() const { return isFloat() ? apply<math::AbsFOp>() : apply<math::AbsIOp>(); }
Expr Expr::fma(const Operand &factor, const Operand &addend) const {
  return apply<math::FmaOp>(factor, addend);
}

Expr sqrt(Expr x) { return x.apply<math::SqrtOp>(); }
Expr withSignOf(Expr x, Expr magnitude) { return magnitude.apply<math::CopySignOp>(x); }

} // namespace tenon::codegen
