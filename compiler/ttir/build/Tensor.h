// Writes TTIR as one writes NumPy:
//
//   Tensor x(b, input);
//   Tensor leaky = where(x < 0, x * slope, x);
//   return leaky - leaky.mean(-1);
//
// Operands broadcast, and negative dimensions count from the end. A number takes the element type
// of the tensor beside it. Tensors of two element types do not mix, unless the front end has given
// its builder a `promotion`. Every operation checks its arguments, and throws an `ArgumentError`.
#pragma once

#include "compiler/ttir/build/ArgumentError.h"
#include "compiler/ttir/ir/Ops.h"
#include "compiler/ttir/ir/Shapes.h"

namespace tenon::ttir {

using Kind = EltwiseOpType;

/// A value that knows where to build the ops that use it. Like any value it may be null, which
/// stands for an absent operand, and `==` asks whether two are one value: see `equal`.
class Tensor : public mlir::Value {
public:
  Tensor() = default;
  Tensor(Builder &b, mlir::Value value) : Value(value), b(&b) {}

  Builder &builder() const { return *b; }
  mlir::Type element() const { return elementOf(*this); }
  Shape shape() const { return shapeOf(*this); }
  int64_t rank() const { return rankOf(*this); }
  /// `dim`, counted from the front.
  int64_t axis(int64_t dim) const;
  Size size(int64_t dim) const { return shape()[axis(dim)]; }
  /// For formulas that cannot be symbolic: see `staticShapeOf`.
  Ints staticShape() const { return staticShapeOf(*this); }
  int64_t staticSize(int64_t dim) const { return size(dim).staticValue(); }
  /// This tensor, which must have that rank.
  Tensor expectRank(int64_t expected) const;

  //===--- Element types ---===//

  Tensor to(mlir::Type element) const;
  Tensor toBool() const;
  /// As i64. A ui64 that does not fit becomes the largest that does. Floats are truncated, since
  /// models for TT-NN keep indices in them.
  Tensor toIndex() const;
  /// Integers and narrow floats as f32, so that a formula of several steps rounds to them once.
  Tensor atLeastF32() const;
  /// An integer as one of another type, or as the nearest that the other type has.
  Tensor saturateTo(mlir::Type element) const;
  /// The same bits, as another type of their width.
  Tensor bitcast(mlir::Type element) const;

  //===--- Views ---===//

  Tensor reshape(const Shape &shape) const;
  /// Replaces one dimension by several.
  Tensor unflatten(int64_t dim, const Shape &sizes) const;
  /// Merges the dimensions from `first` to `last`, both included.
  Tensor flatten(int64_t first = 0, int64_t last = -1) const;
  Tensor squeeze(int64_t dim) const { return unflatten(dim, {}); }
  /// Adds a dimension of size 1, which is `dim` of the result.
  Tensor unsqueeze(int64_t dim) const;
  /// As a vector that broadcasts along `dim` of `other`: [C] along 1 of [N, C, W] is [1, C, 1].
  Tensor along(Tensor other, int64_t dim) const;
  Tensor permute(Ints order) const;
  Tensor transpose(int64_t first, int64_t second) const;
  /// Keeps the other dimensions in their order.
  Tensor moveDim(int64_t from, int64_t to) const;
  Tensor broadcastTo(const Shape &shape) const;
  /// `x[begin:end:step]` along `dim`, as in Python.
  Tensor slice(int64_t dim, Size begin, Size end, int64_t step = 1) const;
  /// Along `dim`, `a b` becomes `a b a b`.
  Tensor tile(int64_t dim, Size count) const;
  /// Along `dim`, `a b` becomes `a a b b`.
  Tensor repeatInterleave(int64_t dim, Size count) const;

  //===--- Indexing ---===//

  /// Each element's index along `dim`, as i32, in a shape that broadcasts to this one.
  Tensor indicesAlong(int64_t dim) const;
  /// The slices at `indices` along `dim`, whose place the shape of the indices takes. Each index is
  /// clamped to the dimension.
  Tensor take(int64_t dim, Tensor indices) const;
  /// The slices with these `sizes` that begin where `starts`, which have one shape, say along
  /// `dims`. That shape comes first in the result. Each slice is moved to lie inside this tensor.
  Tensor gather(llvm::ArrayRef<Tensor> starts, Ints dims, const Shape &sizes) const;
  /// This tensor with `updates` written, or combined by `combiner`, where `starts` say along
  /// `dims`. The last dimensions of `updates` are a slice, and those before them list the slices.
  Tensor scatter(llvm::ArrayRef<Tensor> starts, Ints dims, Tensor updates,
                 std::optional<Kind> combiner = {}) const;

  //===--- Reductions, which keep their dimensions with size 1 ---===//

  /// `combiner` is Add, Multiply, Maximum or Minimum.
  Tensor reduce(Kind combiner, Ints dims) const;
  Tensor sum(Ints dims) const { return reduce(Kind::Add, dims); }
  Tensor max(Ints dims) const { return reduce(Kind::Maximum, dims); }
  Tensor min(Ints dims) const { return reduce(Kind::Minimum, dims); }
  Tensor mean(Ints dims) const;

private:
  Builder *b = nullptr;
};

using Tensors = llvm::SmallVector<Tensor>;

/// The type that `Tensor::atLeastF32` gives.
mlir::Type atLeastF32(mlir::Type element);

/// As NumPy's, with the operands cast to `element` and summed in it.
Tensor matmul(Tensor lhs, Tensor rhs, mlir::Type element);

/// A constant of rank 0, with the element type of `x`.
Tensor scalarLike(Tensor x, double value);
Tensor scalarLike(Tensor x, const llvm::APInt &bits);
Tensor sizeLike(Tensor x, Size value);

//===--- Elementwise ops ---===//

/// An operand of an elementwise op, which needs at least one tensor.
struct TensorOrNumber {
  TensorOrNumber(Tensor tensor) : tensor(tensor) {}
  TensorOrNumber(double number) : number(number) {}

  Tensor tensor;
  double number = 0;
};

/// Any op of format/elementwise.toml. The names below are shorter ways to say the common ones.
Tensor elementwise(Kind kind, Tensor x);
Tensor elementwise(Kind kind, TensorOrNumber x, TensorOrNumber y);

/// `onTrue` where `condition` is not zero, and `onFalse` elsewhere.
Tensor where(Tensor condition, TensorOrNumber onTrue, TensorOrNumber onFalse);

#define TENON_UNARY(name, kind)                                                                    \
  inline Tensor name(Tensor x) { return elementwise(Kind::kind, x); }
#define TENON_BINARY(name, kind)                                                                   \
  inline Tensor name(TensorOrNumber x, TensorOrNumber y) { return elementwise(Kind::kind, x, y); }

TENON_UNARY(operator-, Neg)
TENON_UNARY(operator~, BitwiseNot)
TENON_UNARY(abs, Abs)
TENON_UNARY(sign, Sign)
TENON_UNARY(floor, Floor)
TENON_UNARY(ceil, Ceil)
TENON_UNARY(roundEven, Round)
TENON_UNARY(sqrt, Sqrt)
TENON_UNARY(rsqrt, Rsqrt)
TENON_UNARY(exp, Exp)
TENON_UNARY(expm1, Expm1)
TENON_UNARY(log, Log)
TENON_UNARY(log1p, Log1P)
TENON_UNARY(cos, Cos)
TENON_UNARY(tanh, Tanh)
TENON_UNARY(sigmoid, Sigmoid)
TENON_UNARY(erf, Erf)
TENON_UNARY(erfc, Erfc)
TENON_UNARY(real, Real)
TENON_UNARY(imag, Imag)
TENON_UNARY(isFinite, Isfinite)
TENON_UNARY(leadingZeros, LeadingZeros)

TENON_BINARY(operator+, Add)
TENON_BINARY(operator-, Subtract)
TENON_BINARY(operator*, Multiply)
// As in C, an integer quotient is truncated, and a remainder has the dividend's sign.
TENON_BINARY(operator/, Div)
TENON_BINARY(fmod, Remainder)
TENON_BINARY(pow, Pow)
TENON_BINARY(maximum, Maximum)
TENON_BINARY(minimum, Minimum)
TENON_BINARY(makeComplex, Complex)
TENON_BINARY(operator&, BitwiseAnd)
TENON_BINARY(operator|, BitwiseOr)
TENON_BINARY(operator^, BitwiseXor)
TENON_BINARY(operator<<, LogicalLeftShift)
// This shifts zeros in, whatever the type.
TENON_BINARY(operator>>, LogicalRightShift)
TENON_BINARY(arithmeticRightShift, RightShift)
TENON_BINARY(operator<, Lt)
TENON_BINARY(operator<=, Le)
TENON_BINARY(operator>, Gt)
TENON_BINARY(operator>=, Ge)
TENON_BINARY(equal, Eq)
TENON_BINARY(notEqual, Ne)

#undef TENON_UNARY
#undef TENON_BINARY

inline Tensor isNaN(Tensor x) { return notEqual(x, x); }
inline Tensor clip(Tensor x, TensorOrNumber low, TensorOrNumber high) {
  return minimum(maximum(x, low), high);
}

} // namespace tenon::ttir
