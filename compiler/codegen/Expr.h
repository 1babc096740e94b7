// Arithmetic that writes code: `x * x + 1` appends an `arith.mulf` and an `arith.addf`.
#pragma once

#include "compiler/support/sizes/Size.h"

#include "mlir/IR/Builders.h"

#include <variant>

namespace tenon::codegen {

class Code;
class Operand;

/// A scalar or vector in the code that is being written. Each operation on it appends an op to its
/// `Code`. Integer operators treat it as signed, except for `>>`.
class Expr {
public:
  Expr() = default;
  Expr(Code &code, mlir::Value value) : code(&code), value(value) {}
  operator mlir::Value() const { return value; }

  mlir::Type type() const { return value.getType(); }
  mlir::Type element() const;
  bool isFloat() const { return mlir::isa<mlir::FloatType>(element()); }
  unsigned bits() const { return element().getIntOrFloatBitWidth(); }
  int64_t lanes() const { return mlir::cast<mlir::VectorType>(type()).getNumElements(); }
  /// This type, with elements of `element`.
  mlir::Type typeWith(mlir::Type element) const;
  /// `other` as a value of this type.
  Expr like(const Operand &other) const;

  /// The op `Op` on this and `rest`, as in `x.apply<math::SqrtOp>()`.
  template <class Op, class... Rest>
  Expr apply(const Rest &...rest) const {
    return {*code, Op::create(*code, value, mlir::Value(like(rest))...)};
  }
  /// The cast `Op` to elements of `element`, unless it has those already.
  template <class Op>
  Expr as(mlir::Type element) const {
    if (element == this->element())
      return *this;
    return {*code, Op::create(*code, typeWith(element), value)};
  }
  /// The same bits as an integer, or as `element`.
  Expr asBits() const;
  Expr fromBits(mlir::Type element) const;
  /// The bits of a vector, cut into elements of another width.
  Expr regroup(mlir::Type element) const;
  /// An integer, truncated or extended to `width`.
  Expr resize(unsigned width, bool isSigned = false) const;

  Expr operator+(const Operand &other) const;
  Expr operator-(const Operand &other) const;
  Expr operator*(const Operand &other) const;
  Expr operator/(const Operand &other) const;
  Expr operator&(const Operand &other) const;
  Expr operator|(const Operand &other) const;
  Expr operator^(const Operand &other) const;
  Expr operator<<(const Operand &other) const;
  Expr operator>>(const Operand &other) const;
  Expr operator-() const;
  Expr operator~() const;

  // Only `ne` holds for NaN.
  Expr eq(const Operand &other) const;
  Expr ne(const Operand &other) const;
  Expr lt(const Operand &other) const;
  Expr le(const Operand &other) const;
  Expr gt(const Operand &other) const;
  Expr ge(const Operand &other) const;
  /// Less than, as unsigned integers.
  Expr below(const Operand &other) const;

  /// `this ? ifTrue : ifFalse`, lane by lane. One of the choices must be an Expr.
  Expr select(const Operand &ifTrue, const Operand &ifFalse) const;
  /// These keep a NaN, and are one instruction since they do not order the zeros.
  Expr atLeast(const Operand &bound) const;
  Expr atMost(const Operand &bound) const;
  Expr abs() const;
  /// `this * factor + addend`, rounded once.
  Expr fma(const Operand &factor, const Operand &addend) const;

  Code *code = nullptr;
  mlir::Value value;
};

/// An Expr, or a number or a size that takes the type of the Expr beside it.
class Operand : public std::variant<Expr, int64_t, double, Size> {
public:
  using variant::variant;
};

using Exprs = llvm::SmallVector<Expr>;

Expr sqrt(Expr x);
Expr withSignOf(Expr x, Expr magnitude);

/// How many lanes of a vector matter. At the end of a symbolic axis only the call knows that.
struct Lanes {
  Lanes(int64_t count) : most(count), count(count) {}
  Lanes(int most, Size count) : most(most), count(count) {}
  bool operator==(const Lanes &) const = default;

  /// Whether they fill their vector, so that it needs no mask.
  bool areAll() const { return count == most && llvm::isPowerOf2_32(most); }

  int most;
  /// In [1, most].
  Size count;
};

} // namespace tenon::codegen
