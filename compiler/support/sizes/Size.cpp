// Quotients, minima and claims, in their canonical forms.
#include "compiler/support/sizes/Size.h"

#include "compiler/support/sizes/Symbols.h"

#include "llvm/Support/MathExtras.h"

#include <numeric>

namespace tenon {
namespace {

Symbols &symbolsOf(Size symbolic) { return symbolic.newestAtom().symbols; }

int64_t constantTermOf(Size size) {
  llvm::SmallVector<Term, 4> terms = size.terms();
  return !terms.empty() && terms.back().factors.empty() ? terms.back().coefficient : 0;
}

/// `(x / 2 + y) / 3` is `(x + 2 * y) / 6`. Empty if the dividend has no such quotient.
std::optional<Size> mergeQuotients(Size dividend, int64_t divisor) {
  for (const Term &term : dividend.terms()) {
    if (term.factors.size() != 1 || std::abs(term.coefficient) != 1)
      continue;
    Atom &inner = *term.factors.front();
    if (inner.kind != Atom::Kind::Quotient || !inner.rhs.isStatic())
      continue;
    Size others = dividend - Size::sumOf({term});
    // `-(x / 2)` is `(1 - x) / 2`.
    Size innerDividend = term.coefficient == 1 ? inner.lhs : inner.rhs - 1 - inner.lhs;
    return (innerDividend + others * inner.rhs) / (inner.rhs * divisor);
  }
  return std::nullopt;
}

/// For a symbolic dividend and a divisor above 1.
Size divideByConstant(Size dividend, int64_t divisor) {
  // (4 * x + y + 5) / 2 -> 2 * x + 2 + (y + 1) / 2
  llvm::SmallVector<Term, 4> whole;
  for (const Term &term : dividend.terms())
    if (term.factors.empty() || term.coefficient % divisor == 0)
      whole.push_back({term.factors, llvm::divideFloorSigned(term.coefficient, divisor)});
  if (Size part = Size::sumOf(whole); part != 0)
    return part + (dividend - part * divisor) / divisor;

  // -x / 2 -> -((x + 1) / 2)
  if (dividend.terms().front().coefficient < 0)
    return -((divisor - 1 - dividend) / divisor);

  // (2 * x + 3) / 6 -> (x + 1) / 3
  if (int64_t common = std::gcd(contentOf(dividend), divisor); common > 1)
    return dividend / common / (divisor / common);

  if (std::optional<Size> merged = mergeQuotients(dividend, divisor))
    return *merged;

  // x / 8 -> 0, if x lies in [0, 8)
  Symbols &symbols = symbolsOf(dividend);
  Interval quotients = symbols.rangeOf(dividend).dividedBy({1.0L * divisor, 1.0L * divisor});
  if (quotients.least == quotients.most)
    return static_cast<int64_t>(quotients.least);
  return symbols.function(Atom::Kind::Quotient, dividend, divisor);
}

} // namespace

int64_t Size::staticValue() const {
  if (!isStatic())
    throw NeedsStaticSize("needs a fixed size in place of " + str());
  return constant;
}

int64_t Size::typical() const {
  if (isStatic() || isUnknown())
    return constant;
  return symbolsOf(*this).typicalValueOf(*this);
}

Size operator/(Size dividend, Size divisor) {
  if (dividend.isUnknown() || divisor.isUnknown())
    return Size::unknown();
  if (divisor == 0 || divisor == 1)
    return dividend;
  if (divisor.isStatic() && divisor.constant < 0)
    return -dividend / -divisor;
  if (divisor.isStatic() && dividend.isStatic())
    return llvm::divideFloorSigned(dividend.constant, divisor.constant);
  if (divisor.isStatic())
    return divideByConstant(dividend, divisor.constant);
  if (std::optional<Size> exact = exactQuotient(dividend, divisor))
    return *exact;
  return symbolsOf(divisor).function(Atom::Kind::Quotient, dividend, divisor);
}

Size ceilDiv(Size dividend, Size divisor) {
  if (std::optional<Size> exact = exactQuotient(dividend, divisor))
    return *exact;
  return (dividend - 1) / divisor + 1;
}

Size min(Size lhs, Size rhs) {
  if (lhs.isUnknown() || rhs.isUnknown())
    return Size::unknown();
  if (surely(lhs <= rhs))
    return lhs;
  if (surely(rhs <= lhs))
    return rhs;
  // The operand with the newer atom comes first, and so a constant second.
  auto age = [](Size size) {
    return std::pair(size.isStatic() ? -1 : int(size.newestAtom().number), size.terms().size());
  };
  if (age(lhs) < age(rhs))
    std::swap(lhs, rhs);
  // min(x + 3, 5) -> min(x, 2) + 3
  int64_t shift = constantTermOf(lhs);
  if ((rhs - shift).isUnknown())
    shift = 0;
  return symbolsOf(lhs).function(Atom::Kind::Minimum, lhs - shift, rhs - shift) + shift;
}

Size max(Size lhs, Size rhs) {
  // This also spares the least constant from being negated.
  if (surely(lhs <= rhs))
    return rhs;
  if (surely(rhs <= lhs))
    return lhs;
  return -min(-lhs, -rhs);
}

Claim operator<=(Size lhs, Size rhs) {
  // The difference of two constants may overflow.
  if (lhs.isStatic() && rhs.isStatic())
    return {lhs.staticValue() <= rhs.staticValue() ? 0 : -1};
  return {rhs - lhs};
}

bool surely(Claim claim) {
  if (claim.margin.isStatic())
    return claim.margin.staticValue() >= 0;
  return !claim.margin.isUnknown() && symbolsOf(claim.margin).prove(claim.margin);
}

Size select(Claim claim, Size ifTrue, Size ifFalse) {
  if (surely(claim))
    return ifTrue;
  if (ifTrue == ifFalse || surely(!claim))
    return ifFalse;
  Size oneIfTrue = clamp(claim.margin + 1, 0, 1);
  return ifFalse + oneIfTrue * (ifTrue - ifFalse);
}

bool demand(Claim claim) {
  if (surely(claim))
    return true;
  if (claim.margin.isUnknown() || !possibly(claim))
    return false;
  symbolsOf(claim.margin).constrain({.margin = claim.margin});
  return true;
}

bool demandEqual(Size lhs, Size rhs) {
  if (lhs == rhs)
    return true;
  Size difference = lhs - rhs;
  // `2 * s = s` holds for empty tensors, but is a fault that a compile for fixed shapes will name.
  if (difference.isUnknown() ||
      (!lhs.isStatic() && !rhs.isStatic() && difference.terms().size() == 1))
    return false;
  if (possibly(lhs <= rhs) && possibly(rhs <= lhs))
    symbolsOf(difference).constrain({.margin = difference, .isEquation = true});
  return false;
}

} // namespace tenon
