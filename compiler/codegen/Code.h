// Writes a kernel's code: arithmetic reads as formulas, and loops take their bodies as lambdas.
#pragma once

#include "compiler/targets/cpu/Target.h"

#include "mlir/IR/Builders.h"

#include <variant>

namespace tenon::cpu {

class Code;
class Operand;

/// A scalar or vector in a kernel. Integer operators treat it as signed, except for `>>`.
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

  template <class Op, class... Rest>
  Expr apply(const Rest &...rest) const {
    return {*code, Op::create(*code, value, mlir::Value(like(rest))...)};
  }
  template <class Op>
  Expr as(mlir::Type element) const {
    return element == this->element() ? *this
                                      : Expr(*code, Op::create(*code, typeWith(element), value));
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

  /// For a condition; one of the choices must be an Expr.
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

/// An Expr, or a number that takes the type of the Expr beside it.
class Operand : public std::variant<Expr, int64_t, double> {
public:
  using variant::variant;
};

using Exprs = llvm::SmallVector<Expr>;

class Code : public mlir::ImplicitLocOpBuilder {
public:
  Code(mlir::Block *entry, mlir::Location location, const Target &target);

  /// The element, or every element of a vector `type`, has these bits.
  Expr constant(mlir::Type type, const llvm::APInt &bits);
  Expr constant(mlir::TypedAttr value);
  Expr integer(int64_t value) { return constant(getI64IntegerAttr(value)); }

  /// Vectors have a power of two of lanes, of which the first `lanes` matter.
  mlir::VectorType vectorOf(mlir::Type element, int lanes);
  Expr splat(Expr scalar, int lanes);
  Expr firstLane(Expr vector);
  Expr anyLane(Expr conditions);
  /// `count` lanes of the two vectors, numbered on from the first into the second.
  Expr shuffle(Expr first, Expr second, int64_t count, llvm::function_ref<int64_t(int64_t)> source);
  /// As many vectors as each has lanes, with rows and columns exchanged.
  Exprs transpose(Exprs rows);
  /// Joins vectors of one type, a power of two of them.
  Expr concatenate(llvm::ArrayRef<Expr> vectors);
  /// Applies `instruction`, which takes vectors of exactly `lanes`, to operands of any one length.
  Expr inVectorsOf(int lanes, llvm::ArrayRef<Expr> operands,
                   llvm::function_ref<Expr(const Exprs &)> instruction);
  Expr callIntrinsic(const llvm::Twine &name, mlir::Type type, llvm::ArrayRef<Expr> operands);
  Expr laneNumbers(mlir::Type element, int lanes);
  Expr activeLanes(int lanes);

  /// Counts from `begin` to `end`, and gives what the last round of `body` gave.
  Exprs loop(Expr begin, Expr end, const Exprs &carried,
             llvm::function_ref<Exprs(Expr, const Exprs &)> body);
  void loop(Expr begin, Expr end, llvm::function_ref<void(Expr)> body);
  Exprs choose(Expr condition, mlir::TypeRange types, llvm::function_ref<Exprs()> ifTrue,
               llvm::function_ref<Exprs()> ifFalse);
  void when(Expr condition, llvm::function_ref<void()> ifTrue,
            llvm::function_ref<void()> ifFalse = {});

  /// Calls a function of C's math library on each lane of vectors of f64. Scalars, which only
  /// Linalg has, get the op of MLIR's that means the same.
  Expr callLibm(llvm::StringRef name, llvm::ArrayRef<Expr> operands);

  /// Whether `value`, which was written earlier, can be used here.
  bool reaches(mlir::Value value) {
    return value.getParentRegion()->isAncestor(getBlock()->getParent());
  }

  const Target &target;

private:
  Exprs wrap(mlir::ValueRange values);
  void yield(const Exprs &values);

  mlir::Block *entry;
  llvm::DenseMap<mlir::Attribute, mlir::Value> constants;
};

} // namespace tenon::cpu
