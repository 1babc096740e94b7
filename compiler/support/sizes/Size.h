// A number of elements that may be known only when the program is called.
//
// A size is a polynomial over the entry's symbols, which are its `?` dimensions, and over quotients
// and minima of other sizes. It has one canonical form, so equal sizes mostly compare equal:
//
//   b * s * 768 / 768            is  b * s
//   (h + 2 - 3) / 2 + 1          is  (h + 1) / 2
//   ((h + 1) / 2 + 1) / 2        is  (h + 3) / 4
//
// A constant is the simplest size, and costs no more than an integer.
//
// `a == b` says that two sizes are the same in every call. So `size != 1` does not promise that the
// size is never 1. An inequality is a `Claim` and no bool, so that code must say what it means:
//
//   surely(a < b)     It is proved for every call.
//   possibly(a < b)   It is not disproved.
//   demand(a < b)     The model needs it, so calls that break it are refused.
#pragma once

#include "base/Error.h"

#include "llvm/ADT/Hashing.h"
#include "llvm/ADT/SmallVector.h"
#include "llvm/Support/raw_ostream.h"

#include <optional>

namespace tenon {

class Symbols;
struct Atom;
struct Polynomial;
struct Term;

/// Thrown where a size must be a constant and is not. The model is then compiled for each shape.
struct NeedsStaticSize : base::Error {
  using Error::Error;
};

class Size {
public:
  Size(int64_t value = 0) : constant(value) {}
  /// A `?` that has no formula, or the result of an overflow. Arithmetic on it gives it again.
  static Size unknown();

  bool isStatic() const { return !polynomial; }
  bool isUnknown() const { return *this == unknown(); }
  /// Throws a `NeedsStaticSize` unless it is static.
  int64_t staticValue() const;
  /// Its value at the symbols' typical values. Only speed may depend on this.
  int64_t typical() const;
  std::string str() const;

  bool operator==(const Size &) const = default;
  friend llvm::hash_code hash_value(Size size) {
    return llvm::hash_combine(size.polynomial, size.constant);
  }

  struct Hash {
    size_t operator()(Size size) const { return hash_value(size); }
  };

  friend Size operator+(Size lhs, Size rhs);
  friend Size operator*(Size lhs, Size rhs);
  friend Size operator-(Size size) { return size * -1; }
  friend Size operator-(Size lhs, Size rhs) { return lhs + -rhs; }
  /// Rounds down. A symbolic divisor must not be negative, and nothing may rely on a quotient by 0.
  friend Size operator/(Size dividend, Size divisor);
  friend Size operator%(Size dividend, Size divisor) {
    return dividend - dividend / divisor * divisor;
  }
  Size &operator+=(Size other) { return *this = *this + other; }
  Size &operator-=(Size other) { return *this = *this - other; }
  Size &operator*=(Size other) { return *this = *this * other; }
  Size &operator/=(Size other) { return *this = *this / other; }

  //===--- The formula itself, in the words of Polynomial.h ---===//

  static Size sumOf(llvm::SmallVector<Term, 4> terms);
  /// Those of the newest atoms first, and the constant last.
  llvm::SmallVector<Term, 4> terms() const;
  /// Only for a size that is neither static nor unknown.
  Atom &newestAtom() const;

private:
  Size(const Polynomial *polynomial, int64_t constant)
      : polynomial(polynomial), constant(constant) {}

  /// All terms but the constant one.
  const Polynomial *polynomial = nullptr;
  int64_t constant;
};

llvm::raw_ostream &operator<<(llvm::raw_ostream &stream, Size size);

Size min(Size lhs, Size rhs);
Size max(Size lhs, Size rhs);
inline Size clamp(Size size, Size least, Size most) { return min(max(size, least), most); }
Size ceilDiv(Size dividend, Size divisor);
inline Size roundUp(Size size, Size unit) { return ceilDiv(size, unit) * unit; }

/// Takes the divisor's first term out of the dividend's for as long as that goes, and gives the
/// quotient: `2 * w + 5` by `w + 2` is 2.
Size longDivision(Size dividend, Size divisor);
/// The quotient, if it is a polynomial: `b * s * 768` by `s * 64` is `b * 12`.
std::optional<Size> exactQuotient(Size dividend, Size divisor);
inline bool divides(Size divisor, Size dividend) {
  return exactQuotient(dividend, divisor).has_value();
}
/// A factor of both that is not negative; for constants, the greatest. That of 0 and `x` is `x`.
Size commonFactor(Size lhs, Size rhs);

//===--- Inequalities ---===//

/// That `margin` is not negative.
struct Claim {
  Claim operator!() const { return {-margin - 1}; }
  Size margin;
};

Claim operator<=(Size lhs, Size rhs);
inline Claim operator>=(Size lhs, Size rhs) { return rhs <= lhs; }
inline Claim operator<(Size lhs, Size rhs) { return !(lhs >= rhs); }
inline Claim operator>(Size lhs, Size rhs) { return !(lhs <= rhs); }

bool surely(Claim claim);
inline bool possibly(Claim claim) { return !surely(!claim); }
inline bool surelyEqual(Size lhs, Size rhs) {
  return lhs == rhs || (surely(lhs <= rhs) && surely(rhs <= lhs));
}
/// `ifTrue` in the calls where `claim` holds, and `ifFalse` in the others.
Size select(Claim claim, Size ifTrue, Size ifFalse);

// These are for the front ends. They add to the constraints that each call is checked against.

/// False if no call can meet `claim`.
bool demand(Claim claim);
/// True if the two are one size already. Otherwise the conversion must fail, and begins again with
/// one of them written as the other.
bool demandEqual(Size lhs, Size rhs);

} // namespace tenon
