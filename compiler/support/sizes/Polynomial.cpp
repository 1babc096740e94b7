// Sums, products and factors of polynomials.
#include "compiler/support/sizes/Polynomial.h"

#include "llvm/ADT/SetVector.h"

#include "compiler/support/sizes/Symbols.h"

#include "llvm/Support/MathExtras.h"

#include <numeric>

namespace tenon {
namespace {

using Factors = decltype(Term::factors);
using Terms = llvm::SmallVector<Term, 4>;

bool isNewer(const Atom *lhs, const Atom *rhs) { return lhs->number > rhs->number; }

/// The lexicographic order, which multiplying both sides by one atom does not change. Long division
/// relies on that.
std::strong_ordering compare(const Factors &lhs, const Factors &rhs) {
  return std::lexicographical_compare_three_way(
      lhs.begin(), lhs.end(), rhs.begin(), rhs.end(),
      [](const Atom *a, const Atom *b) { return a->number <=> b->number; });
}

/// Empty unless `divisor` divides `dividend`.
std::optional<Term> divide(const Term &dividend, const Term &divisor) {
  bool overflows = dividend.coefficient == INT64_MIN && divisor.coefficient == -1;
  if (overflows || dividend.coefficient % divisor.coefficient != 0 ||
      !std::ranges::includes(dividend.factors, divisor.factors, isNewer))
    return std::nullopt;
  Term quotient{{}, dividend.coefficient / divisor.coefficient};
  std::ranges::set_difference(dividend.factors, divisor.factors,
                              std::back_inserter(quotient.factors), isNewer);
  return quotient;
}

/// The largest term that divides each of `terms`, among those that are never negative.
Size commonTerm(const Terms &terms) {
  Factors shared = terms.front().factors;
  int64_t coefficient = 0;
  for (const Term &term : terms) {
    Factors both;
    std::ranges::set_intersection(shared, term.factors, std::back_inserter(both), isNewer);
    shared = both;
    coefficient = std::gcd(coefficient, term.coefficient);
  }
  Size common = coefficient;
  for (Atom *atom : shared) {
    Size factor = atom->asSize();
    if (surely(factor >= 0))
      common *= factor;
    else if (surely(factor <= 0))
      common *= -factor;
  }
  return common;
}

} // namespace

size_t Polynomial::Hash::operator()(const Polynomial &polynomial) const {
  llvm::hash_code hash = 0;
  for (const Term &term : polynomial.terms)
    hash = llvm::hash_combine(hash, term.coefficient, llvm::hash_combine_range(term.factors));
  return hash;
}

Size Atom::asSize() { return Size::sumOf({Term{{this}, 1}}); }

Size Size::unknown() {
  static const Polynomial none;
  return {&none, 0};
}

Size Size::sumOf(Terms terms) {
  std::ranges::sort(terms, [](auto &a, auto &b) { return compare(a.factors, b.factors) > 0; });
  Terms merged;
  for (Term &term : terms) {
    if (merged.empty() || merged.back().factors != term.factors) {
      merged.push_back(std::move(term));
      continue;
    }
    int64_t &sum = merged.back().coefficient;
    if (llvm::AddOverflow(sum, term.coefficient, sum))
      return unknown();
  }
  llvm::erase_if(merged, [](const Term &term) { return term.coefficient == 0; });

  bool hasConstant = !merged.empty() && merged.back().factors.empty();
  int64_t constant = hasConstant ? merged.pop_back_val().coefficient : 0;
  if (merged.empty())
    return constant;
  // A product of many sums would grow exponentially.
  constexpr size_t maxTerms = 256, maxDegree = 64;
  auto isHuge = [](const Term &term) {
    return term.factors.size() > maxDegree || term.coefficient == INT64_MIN;
  };
  if (merged.size() > maxTerms || llvm::any_of(merged, isHuge))
    return unknown();
  Symbols &symbols = merged.front().factors.front()->symbols;
  return {&symbols.intern({std::move(merged)}), constant};
}

Terms Size::terms() const {
  Terms all;
  if (polynomial)
    all = polynomial->terms;
  if (constant != 0)
    all.push_back({{}, constant});
  return all;
}

Atom &Size::newestAtom() const { return *polynomial->terms.front().factors.front(); }

Size operator+(Size lhs, Size rhs) {
  int64_t constant = 0;
  if (llvm::AddOverflow(lhs.constant, rhs.constant, constant) || lhs.isUnknown() || rhs.isUnknown())
    return Size::unknown();
  if (lhs.isStatic() || rhs.isStatic())
    return {lhs.isStatic() ? rhs.polynomial : lhs.polynomial, constant};
  Terms terms = lhs.terms();
  terms.append(rhs.terms());
  return Size::sumOf(std::move(terms));
}

Size operator*(Size lhs, Size rhs) {
  int64_t constant = 0;
  if (llvm::MulOverflow(lhs.constant, rhs.constant, constant) || lhs.isUnknown() || rhs.isUnknown())
    return Size::unknown();
  if (lhs.isStatic() && rhs.isStatic())
    return constant;
  if (lhs == 1 || rhs == 1)
    return lhs == 1 ? rhs : lhs;
  Terms products;
  for (const Term &left : lhs.terms())
    for (const Term &right : rhs.terms()) {
      Term &product = products.emplace_back();
      std::ranges::merge(left.factors, right.factors, std::back_inserter(product.factors), isNewer);
      if (llvm::MulOverflow(left.coefficient, right.coefficient, product.coefficient))
        return Size::unknown();
    }
  return Size::sumOf(std::move(products));
}

Line::Line(Size size, Atom &atom) {
  Terms with, without;
  for (const Term &term : size.terms()) {
    if (std::optional<Term> quotient = divide(term, {{&atom}, 1}))
      with.push_back(*quotient);
    else
      without.push_back(term);
  }
  slope = Size::sumOf(with);
  rest = Size::sumOf(without);
}

int64_t contentOf(Size size) {
  int64_t content = 0;
  for (const Term &term : size.terms())
    if (!term.factors.empty())
      content = std::gcd(content, term.coefficient);
  return content;
}

Size longDivision(Size dividend, Size divisor) {
  if (divisor == 0 || divisor.isUnknown())
    return 0;
  Term leading = divisor.terms().front();
  Size quotient = 0;
  for (Size rest = dividend; rest != 0 && !rest.isUnknown();) {
    std::optional<Term> step = divide(rest.terms().front(), leading);
    if (!step)
      break;
    Size part = Size::sumOf({*step});
    quotient += part;
    rest -= part * divisor;
  }
  return quotient;
}

std::optional<Size> exactQuotient(Size dividend, Size divisor) {
  if (divisor == 1)
    return dividend;
  Size quotient = longDivision(dividend, divisor);
  bool isExact = divisor != 0 && !dividend.isUnknown() && quotient * divisor == dividend;
  return isExact ? std::optional(quotient) : std::nullopt;
}

Size commonFactor(Size lhs, Size rhs) {
  if (lhs.isStatic() && rhs.isStatic())
    return std::gcd(lhs.staticValue(), rhs.staticValue());
  if (lhs.isUnknown() || rhs.isUnknown())
    return 1;
  if (lhs == 0 || rhs == 0)
    return lhs + rhs;

  // Each is a term times a sum: `64 * b * w + 128 * b` is `64 * b` times `w + 2`.
  Size lhsTerm = commonTerm(lhs.terms());
  Size rhsTerm = commonTerm(rhs.terms());
  Size ofTerms = commonTerm({lhsTerm.terms()[0], rhsTerm.terms()[0]});
  Size lhsSum = lhs / lhsTerm;
  Size rhsSum = rhs / rhsTerm;
  // Sums are not factored further, but one may divide the other.
  for (Size candidate : {lhsSum, rhsSum, -lhsSum, -rhsSum})
    if (divides(candidate, lhsSum) && divides(candidate, rhsSum) && surely(candidate >= 0))
      return ofTerms * candidate;
  return ofTerms;
}

llvm::SmallVector<Atom *> symbolsIn(Size size) {
  // Formulas share operands, so each atom is visited once.
  llvm::SetVector<Atom *> atoms;
  auto addFactors = [&](Size formula) {
    if (!formula.isStatic() && !formula.isUnknown())
      for (const Term &term : formula.terms())
        atoms.insert_range(term.factors);
  };
  addFactors(size);
  // NOLINTNEXTLINE(modernize-loop-convert): the list grows.
  for (size_t next = 0; next < atoms.size(); ++next) {
    addFactors(atoms[next]->lhs);
    addFactors(atoms[next]->rhs);
  }
  atoms.remove_if([](Atom *atom) { return atom->kind != Atom::Kind::Symbol; });
  return atoms.takeVector();
}

llvm::SmallVector<Atom *> computedSymbolsOf(Size size) {
  return llvm::filter_to_vector(symbolsIn(size), [](Atom *symbol) { return symbol->isComputed; });
}

} // namespace tenon
