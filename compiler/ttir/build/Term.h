// Writes elementwise TTIR as formulas. A number takes the element type of the other operand.
#pragma once

#include "compiler/support/Constants.h"
#include "compiler/ttir/build/Builder.h"

namespace tenon::ttir {

using Kind = EltwiseOpType;

class Term {
public:
  /// The second operand of an op: a tensor or a number.
  struct Other {
    Other(const Term &term) : tensor(term) {}
    Other(double number) : number(number) {}
    mlir::Value tensor;
    double number = 0;
  };

  Term(Builder &b, mlir::Value value) : b(&b), value(value) {}
  operator mlir::Value() const { return value; }
  operator Lowered() const { return value; }

  /// `other` as a term of this one's element type.
  Term like(Other other) const {
    return {*b, other.tensor ? other.tensor : b->scalar(elementOf(value), other.number)};
  }
  Term withBits(const llvm::APInt &bits) const { return {*b, b->scalar(elementOf(value), bits)}; }
  Term to(mlir::Type element) const { return {*b, b->cast(value, element)}; }
  /// An integer as another, or as the nearest that the other type has.
  Term saturate(mlir::Type element) const {
    auto limit = [&](Kind kind) { return scalarOf(element, identityBits(kind, element)); };
    return Term(*b, b->clamp(value, limit(Kind::Maximum), limit(Kind::Minimum))).to(element);
  }
  Term bitcast(mlir::Type element) const {
    return {*b, b->elementwise(Kind::BitcastConvert, value, element)};
  }
  Term apply(Kind kind) const { return {*b, b->elementwise(kind, value)}; }
  Term apply(Kind kind, Other other) const {
    return {*b, b->elementwise(kind, {value, like(other)})};
  }
  Term reshape(llvm::ArrayRef<int64_t> shape) const { return {*b, b->reshape(value, shape)}; }
  /// `other` where `condition` holds, and this elsewhere.
  Term unless(Term condition, Other other) const {
    return {*b, b->elementwise(Kind::Where, {condition, like(other), value})};
  }

  Term operator-() const { return apply(Kind::Neg); }
  Term operator+(Other other) const { return apply(Kind::Add, other); }
  Term operator-(Other other) const { return apply(Kind::Subtract, other); }
  Term operator*(Other other) const { return apply(Kind::Multiply, other); }
  Term operator/(Other other) const { return apply(Kind::Div, other); }
  Term operator&(Other other) const { return apply(Kind::BitwiseAnd, other); }
  Term operator|(Other other) const { return apply(Kind::BitwiseOr, other); }
  Term operator^(Other other) const { return apply(Kind::BitwiseXor, other); }
  Term operator<<(Other other) const { return apply(Kind::LogicalLeftShift, other); }
  Term operator>>(Other other) const { return apply(Kind::LogicalRightShift, other); }
  Term operator<(Other other) const { return apply(Kind::Lt, other); }
  Term operator>=(Other other) const { return apply(Kind::Ge, other); }
  Term equals(Other other) const { return apply(Kind::Eq, other); }
  Term isNaN() const { return apply(Kind::Ne, *this); }

private:
  Builder *b;
  mlir::Value value;
};

inline mlir::Type unsignedType(Builder &b, unsigned bits) {
  return b.builder.getIntegerType(bits, /*isSigned=*/false);
}

} // namespace tenon::ttir
