// Proves that a size is never negative. Intervals settle most questions. The rest go through
// Fourier-Motzkin elimination: the newest atom is replaced by a bound in terms of older ones, until
// only a constant is left. Does the last window of a strided convolution lie inside `h` rows?
//
//   h - 1 - 2 * q >= 0 ?       where q is (h - 1) / 2
//   It falls as q rises, and q's upper bound is h - 1 - 2 * q >= 0. The difference is 0, so yes.
//
// It is sound but not complete. It does badly where a slope's sign is not known, and gives up after
// a fixed effort.
#include "compiler/support/Limits.h"
#include "compiler/support/sizes/Symbols.h"

#include "llvm/ADT/SetVector.h"

#include <cmath>

namespace tenon {
namespace {

Interval exactly(int64_t value) { return {1.0L * value, 1.0L * value}; }

/// `2 * x - 1` is not negative exactly when `x - 1` is not.
Size tighten(Size margin) {
  Size tight = margin / contentOf(margin);
  // The division overflows for the least constant.
  return tight.isUnknown() ? margin : tight;
}

/// If `coarse` is `(fine + k) / n`, as `(h + 3) / 4` is `((h + 1) / 2 + 1) / 2`: the remainder of
/// that division, and `n`. The canonical form has lost this, and a bound in terms of `h` is weaker.
std::optional<std::pair<Size, int64_t>> asQuotientOf(Atom &coarse, Atom &fine) {
  auto hasConstantDivisor = [](Atom &atom) {
    return atom.kind == Atom::Kind::Quotient && atom.rhs.isStatic();
  };
  if (!hasConstantDivisor(coarse) || !hasConstantDivisor(fine))
    return std::nullopt;
  std::optional<Size> divisor = exactQuotient(coarse.rhs, fine.rhs);
  std::optional<Size> shift = exactQuotient(coarse.lhs - fine.lhs, fine.rhs);
  if (!divisor || !shift || !shift->isStatic())
    return std::nullopt;
  return {{fine.asSize() + *shift - coarse.asSize() * *divisor, divisor->staticValue()}};
}

/// Bounds on `atom` in terms of the other quotients in `margin`.
llvm::SmallVector<Size> boundsByRelatives(Atom &atom, Size margin) {
  llvm::SetVector<Atom *> others;
  for (const Term &term : margin.terms())
    others.insert_range(term.factors);
  others.remove(&atom);
  llvm::SmallVector<Size> bounds;
  for (Atom *other : others)
    for (auto division : {asQuotientOf(atom, *other), asQuotientOf(*other, atom)})
      if (division)
        bounds.append({division->first, division->second - 1 - division->first});
  return bounds;
}

} // namespace

Interval Interval::operator+(const Interval &other) const {
  return {least + other.least, most + other.most};
}

Interval Interval::operator*(const Interval &other) const {
  auto [low, high] =
      std::minmax({least * other.least, least * other.most, most * other.least, most * other.most});
  return {low, high};
}

Interval Interval::dividedBy(const Interval &divisor) const {
  long double small = std::max(divisor.least, 1.0L);
  long double large = std::max(divisor.most, 1.0L);
  return {std::floor(std::min(least / small, least / large)),
          std::floor(std::max(most / small, most / large))};
}

Interval Symbols::rangeOf(Size size) {
  return evaluateTerms<Interval>(size, exactly, [&](Atom &atom) { return rangeOf(atom); });
}

Interval Symbols::rangeOf(Atom &atom) {
  if (auto known = ranges.find(&atom); known != ranges.end())
    return known->second;
  Interval range{0, std::ldexp(1.0L, maxElementsLog2)};
  Interval lhs = rangeOf(atom.lhs);
  Interval rhs = rangeOf(atom.rhs);
  if (atom.kind == Atom::Kind::Quotient)
    range = lhs.dividedBy(rhs);
  else if (atom.kind == Atom::Kind::Minimum)
    range = {std::min(lhs.least, rhs.least), std::min(lhs.most, rhs.most)};

  for (Size fact : atom.facts) {
    Line line(fact, atom);
    if (!line.slope.isStatic())
      continue;
    long double slope = line.slope.staticValue();
    long double bound = -rangeOf(line.rest).most / slope;
    if (slope > 0)
      range.least = std::max(range.least, std::ceil(bound));
    else
      range.most = std::min(range.most, std::floor(bound));
  }
  return ranges[&atom] = range;
}

long double Symbols::typicalValueOf(Atom &atom) {
  if (auto known = typicalValues.find(&atom); known != typicalValues.end())
    return known->second;
  long double lhs = atom.lhs.typical();
  long double rhs = atom.rhs.typical();
  long double value = atom.typical;
  if (atom.kind == Atom::Kind::Quotient)
    value = std::floor(lhs / std::max(rhs, 1.0L));
  else if (atom.kind == Atom::Kind::Minimum)
    value = std::min(lhs, rhs);
  Interval range = rangeOf(atom);
  return typicalValues[&atom] = std::max(range.least, std::min(value, range.most));
}

int64_t Symbols::typicalValueOf(Size size) {
  auto value = evaluateTerms<long double>(
      size, [](int64_t constant) { return 1.0L * constant; },
      [&](Atom &atom) { return typicalValueOf(atom); });
  // Thousands of these can still be added up.
  long double limit = std::ldexp(1.0L, 48);
  return static_cast<int64_t>(std::clamp(value, -limit, limit));
}

void Symbols::expectAtLeast(Size size, int64_t least) {
  // A size may not grow with its symbols at all.
  constexpr int64_t largestGuess = 1 << 17;
  for (Atom *symbol : symbolsIn(size))
    while (size.typical() < least && 0 < symbol->typical && symbol->typical < largestGuess) {
      symbol->typical *= 2;
      typicalValues.clear();
    }
}

void Symbols::forgetProofs() {
  proofs.clear();
  ranges.clear();
  typicalValues.clear();
}

void Symbols::assume(Claim claim) {
  if (claim.margin.isStatic() || claim.margin.isUnknown() || surely(claim))
    return;
  Size fact = tighten(claim.margin);
  Atom &atom = fact.newestAtom();
  atom.facts.push_back(fact);
  learners.push_back(&atom);
  forgetProofs();

  // What bounds a function often bounds its operands.
  Line line(fact, atom);
  if (atom.kind == Atom::Kind::Minimum && line.slope == 1) {
    assume(atom.lhs >= -line.rest);
    assume(atom.rhs >= -line.rest);
  } else if (atom.kind == Atom::Kind::Minimum && line.slope == -1) {
    if (surely(atom.rhs > line.rest))
      assume(atom.lhs <= line.rest);
  } else if (atom.kind == Atom::Kind::Quotient && atom.rhs.isStatic()) {
    if (line.slope == 1)
      assume(atom.lhs >= -line.rest * atom.rhs);
    else if (line.slope == -1)
      assume(atom.lhs < (line.rest + 1) * atom.rhs);
  }
}

Symbols::Scope::~Scope() {
  if (symbols.learners.size() == known)
    return;
  for (; symbols.learners.size() > known; symbols.learners.pop_back())
    symbols.learners.back()->facts.pop_back();
  symbols.forgetProofs();
}

/// Sizes that are not negative, and whose newest atom is `atom`.
llvm::SmallVector<Size> Symbols::boundsOf(Atom &atom) {
  Size value = atom.asSize();
  llvm::SmallVector<Size> bounds(atom.facts.rbegin(), atom.facts.rend());
  if (atom.kind == Atom::Kind::Quotient) {
    Size remainder = atom.lhs - value * atom.rhs;
    bounds.append({remainder, atom.rhs - 1 - remainder});
  } else if (atom.kind == Atom::Kind::Minimum) {
    bounds.append({atom.lhs - value, atom.rhs - value});
  }
  // A larger constant would only overflow.
  constexpr long double usefulBound = 1LL << 32;
  Interval range = rangeOf(atom);
  if (std::abs(range.least) < usefulBound)
    bounds.push_back(value - static_cast<int64_t>(range.least));
  if (std::abs(range.most) < usefulBound)
    bounds.push_back(static_cast<int64_t>(range.most) - value);
  return bounds;
}

bool Symbols::eliminateNewest(Size margin) {
  Atom &atom = margin.newestAtom();
  Line line(margin, atom);

  // A margin that rises with the atom is least at a lower bound, and one that falls at an upper.
  int direction = search(line.slope) ? 1 : search(-line.slope) ? -1 : 0;
  auto settles = [&](Size bound) {
    Size scale = Line(bound, atom).slope * direction;
    bool isLinear = scale.isStatic() || (!scale.isUnknown() && &scale.newestAtom() != &atom);
    if (!isLinear || !search(scale - 1))
      return false;
    // The atom cancels. An integer that is above -1 is not negative.
    return search(margin * scale - bound * line.slope * direction + scale - 1);
  };
  if (direction != 0 && (llvm::any_of(boundsByRelatives(atom, margin), settles) ||
                         llvm::any_of(boundsOf(atom), settles)))
    return true;

  // A minimum is one of its operands.
  return atom.kind == Atom::Kind::Minimum && search(line.slope * atom.rhs + line.rest) &&
         search(line.slope * atom.lhs + line.rest);
}

bool Symbols::search(Size margin) {
  if (margin.isUnknown())
    return false;
  if (margin.isStatic())
    return margin.staticValue() >= 0;
  margin = tighten(margin);
  if (auto known = proofs.find(margin); known != proofs.end())
    return known->second;

  Interval range = rangeOf(margin);
  bool isProved = range.least >= 0 || llvm::is_contained(margin.newestAtom().facts, margin);
  if (!isProved && range.most >= 0) {
    if (effort == 0)
      return false;
    --effort;
    isProved = eliminateNewest(margin);
  }
  // With the effort used up, a failure says nothing of a question that is asked by itself.
  if (isProved || effort > 0)
    proofs[margin] = isProved;
  return isProved;
}

bool Symbols::prove(Size margin) {
  // The search is exponential at worst. Giving up is safe, since a claim is then only possible.
  constexpr int maxEffort = 200;
  effort = maxEffort;
  return proofs[margin] = search(margin);
}

} // namespace tenon
