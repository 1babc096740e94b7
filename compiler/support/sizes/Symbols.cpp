#include "compiler/support/sizes/Symbols.h"

#include "llvm/ADT/StringExtras.h"

namespace tenon {

namespace {

/// `b * s = b * t` cannot be solved for a symbol, but `s = t` can. That asks for too much only in a
/// call where `b` is 0.
void cancelCommonFactors(Constraint &equation) {
  if (equation.margin.terms().size() < 2)
    return;
  Term first = equation.margin.terms().front();
  for (Atom *factor : first.factors) {
    if (std::optional<Size> rest = exactQuotient(equation.margin, factor->asSize())) {
      equation.margin = *rest;
      equation.isAssumption |= !surely(factor->asSize() >= 1);
    }
  }
}

} // namespace

std::string Constraint::describe() const {
  if (!message.empty())
    return message;
  // `s - 4` reads better as `s >= 4`.
  llvm::SmallVector<Term, 4> positive = margin.terms();
  llvm::erase_if(positive, [](const Term &term) { return term.coefficient < 0; });
  Size larger = Size::sumOf(positive);
  Size smaller = larger - margin;
  std::string relation = isEquation ? " = " : " >= ";
  if (larger.isStatic()) {
    std::swap(larger, smaller);
    relation = isEquation ? " = " : " <= ";
  }
  std::string text = subject + " needs " + larger.str() + relation + smaller.str();
  return isAssumption ? text + ", unless the model is compiled for fixed shapes" : text;
}

Atom &Symbols::addAtom(Atom::Kind kind) {
  return atoms.emplace_back(Atom{.symbols = *this, .number = unsigned(atoms.size()), .kind = kind});
}

Atom &Symbols::addSymbol(const std::string &name, int64_t typical) {
  Atom &symbol = addAtom(Atom::Kind::Symbol);
  symbol.name = name;
  symbol.typical = typical;
  symbolsByName[name] = &symbol;
  return symbol;
}

Atom *Symbols::findSymbol(llvm::StringRef name) const {
  auto found = symbolsByName.find(name.str());
  return found == symbolsByName.end() ? nullptr : found->second;
}

void Symbols::rename(Size size, llvm::StringRef name) {
  auto isWordCharacter = [](char c) { return llvm::isAlnum(c) || c == '_'; };
  if (name.empty() || llvm::isDigit(name.front()) || !llvm::all_of(name, isWordCharacter))
    return;
  if (size.isStatic() || size.isUnknown() || findSymbol(name))
    return;
  Atom &atom = size.newestAtom();
  if (atom.kind != Atom::Kind::Symbol || size != atom.asSize())
    return;
  atom.name = name;
  symbolsByName[atom.name] = &atom;
}

const Polynomial &Symbols::intern(Polynomial polynomial) {
  return *polynomials.insert(std::move(polynomial)).first;
}

Size Symbols::function(Atom::Kind kind, Size lhs, Size rhs) {
  Atom *&atom = functions[{kind, lhs, rhs}];
  if (!atom) {
    atom = &addAtom(kind);
    atom->lhs = lhs;
    atom->rhs = rhs;
  }
  return resolve(atom->asSize());
}

Size Symbols::resolve(Size size) {
  if (size.isUnknown())
    return size;
  return evaluateTerms<Size>(
      size, [](int64_t constant) { return Size(constant); },
      [&](Atom &atom) { return atom.replacement ? resolve(*atom.replacement) : atom.asSize(); });
}

/// Solves for the newest atom that stands alone: `t - s - 1` replaces `t` by `s + 1`, and
/// `h - 2 * (h / 2)` replaces `h` by twice that quotient, which is thus known to be even.
bool Symbols::learnEquation(Size difference) {
  difference = resolve(difference);
  if (difference.isStatic() || difference.isUnknown())
    return false;
  difference = exactQuotient(difference, contentOf(difference)).value_or(difference);
  for (const Term &term : difference.terms()) {
    if (term.factors.size() != 1)
      continue;
    Atom &atom = *term.factors.front();
    Line line(difference, atom);
    if (line.slope == 1 || line.slope == -1) {
      atom.replacement = -line.rest * line.slope;
      return true;
    }
  }
  return false;
}

void Symbols::constrain(Constraint constraint) {
  if (constraint.subject.empty())
    constraint.subject = subject ? subject() : "the model";
  // No compile for fixed shapes knows a computed size.
  constraint.isAssumption |= isAssuming && computedSymbolsOf(constraint.margin).empty();
  if (constraint.isEquation)
    cancelCommonFactors(constraint);
  allConstraints.push_back(constraint);
  if (!constraint.isEquation) {
    size_t known = learners.size();
    assume({constraint.margin});
    llvm::ArrayRef latest = llvm::ArrayRef(learners).drop_front(known);
    for (Atom *learner : latest)
      for (Size fact : llvm::ArrayRef(learner->facts).take_back(llvm::count(latest, learner)))
        derivedFacts.emplace_back(fact, allConstraints.size() - 1);
    ++lessonCount;
  } else if (learnEquation(constraint.margin)) {
    ++lessonCount;
  }
}

void Symbols::checkDerivedFacts() {
  for (auto [fact, source] : derivedFacts) {
    Constraint whole = allConstraints[source];
    if (computedSymbolsOf(fact).size() < computedSymbolsOf(whole.margin).size())
      allConstraints.push_back({.margin = fact, .subject = whole.subject, .isAssumption = true});
  }
  derivedFacts.clear();
}

void Symbols::checkOnly(Claim claim) {
  auto isSame = [&](const Constraint &known) { return known.margin == claim.margin; };
  if (!surely(claim) && llvm::none_of(allConstraints, isSame))
    allConstraints.push_back(
        {.margin = claim.margin, .subject = subject ? subject() : "the model"});
}

} // namespace tenon
