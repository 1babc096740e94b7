// A tensor whose operations check their arguments, so that a rule is its formula and nothing else.
#pragma once

#include "base/Error.h"
#include "compiler/ttir/build/Term.h"
#include "compiler/ttir/ir/Shapes.h"

namespace tenon::ttmlir {

using ttir::Ints;
using ttir::Kind;

/// The op is not as its rule needs it. The message completes "needs ...".
struct Unfit : std::runtime_error {
  using runtime_error::runtime_error;
};

template <class... Parts>
void need(bool holds, const Parts &...what) {
  if (!holds)
    throw Unfit(base::join(what...));
}

std::string text(Ints values);

/// Negative dimensions count from the end. Operands broadcast, and take the wider element type.
class Array {
public:
  /// A tensor, or a number of the other operand's type.
  struct Other {
    Other(const Array &array) : tensor(array) {}
    Other(double number) : number(number) {}
    mlir::Value tensor;
    double number = 0;
  };

  Array(ttir::Builder &b, mlir::Value value) : b(&b), value(value) {}
  operator mlir::Value() const { return value; }

  Ints shape() const { return shapeOf(value); }
  int64_t rank() const { return rankOf(value); }
  mlir::Type element() const { return elementOf(value); }
  int64_t axis(int64_t dim) const;
  int64_t size(int64_t dim) const { return shape()[axis(dim)]; }
  const Array &ofRank(int64_t count) const;

  Array like(Other other) const;
  Array to(mlir::Type element) const { return {*b, b->cast(value, element)}; }
  /// As f32 or a wider float, in which a formula of several steps rounds only once more.
  Array wide() const;
  /// As a type that holds the values of `other` too.
  Array promoted(mlir::Type other) const;
  Array truth() const { return to(b->builder.getI1Type()); }
  /// As i64.
  Array indices() const;

  Array apply(Kind kind) const;
  Array apply(Kind kind, Other other) const;
  Array unless(const Array &condition, Other other) const;
  Array operator-() const { return apply(Kind::Neg); }
  Array operator+(Other other) const { return apply(Kind::Add, other); }
  Array operator-(Other other) const { return apply(Kind::Subtract, other); }
  Array operator*(Other other) const { return apply(Kind::Multiply, other); }
  Array operator/(Other other) const { return apply(Kind::Div, other); }
  Array operator<(Other other) const { return apply(Kind::Lt, other); }
  Array operator>(Other other) const { return apply(Kind::Gt, other); }
  Array operator|(Other other) const { return apply(Kind::BitwiseOr, other); }
  Array isNaN() const { return apply(Kind::Ne, *this); }

  Array reshape(Ints shape) const;
  /// Replaces one dimension by several, or by none.
  Array split(int64_t dim, Ints sizes) const;
  Array permute(Ints order) const;
  Array swap(int64_t first, int64_t second) const;
  Array broadcast(Ints shape) const;
  /// Its elements, as a vector that broadcasts along `dim` of `other`.
  Array along(const Array &other, int64_t dim) const;
  /// As in Python, with a step of either sign.
  Array slice(int64_t dim, int64_t begin, int64_t end, int64_t step = 1) const;
  /// Each element's index along `dim`, in a shape that broadcasts to this one.
  Array positions(int64_t dim) const;
  /// The slices at `indices` along `dim`, whose place the shape of the indices takes.
  Array take(int64_t dim, const Array &indices) const;
  /// With `part` written, or combined by `kind`, where `starts` say along `dims`.
  Array scatter(llvm::ArrayRef<Array> starts, Ints dims, const Array &part,
                std::optional<Kind> kind = {}) const;

  /// These keep the dimensions, with size 1.
  Array reduce(Kind kind, Ints dims) const;
  Array mean(Ints dims) const;
  /// As NumPy's, summing in `element`.
  Array matmul(const Array &other, mlir::Type element) const;

  ttir::Builder *b;

private:
  mlir::Value value;
};

} // namespace tenon::ttmlir
