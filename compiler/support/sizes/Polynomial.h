// What a `Size` is made of. `2 * b * ((h + 1) / 2) + 3` has two terms, and the first of them has
// the atoms `b` and `(h + 1) / 2` as its factors.
#pragma once

#include "compiler/support/sizes/Size.h"

#include <vector>

namespace tenon {

/// A symbol, or a function of two sizes that is no polynomial. Equal atoms are one object.
struct Atom {
  enum class Kind : uint8_t { Symbol, Quotient, Minimum };

  Size asSize();

  Symbols &symbols;
  /// Atoms are numbered as they are made, so each is newer than those in its operands.
  unsigned number;
  Kind kind;
  Size lhs = 0, rhs = 0;

  // Of a symbol.
  std::string name = {};
  int64_t typical = 0;
  /// Whether the program computes it from values. Otherwise it is a dimension of an input.
  bool isComputed = false;

  /// Sizes that are known not to be negative, and whose newest atom is this one.
  std::vector<Size> facts = {};
  /// What the model's constraints make it equal to.
  std::optional<Size> replacement = {};
};

struct Term {
  bool operator==(const Term &) const = default;
  /// The newest first. An atom occurs as often as its power says.
  llvm::SmallVector<Atom *, 3> factors;
  int64_t coefficient;
};

struct Polynomial {
  struct Hash {
    size_t operator()(const Polynomial &polynomial) const;
  };
  bool operator==(const Polynomial &) const = default;

  llvm::SmallVector<Term, 4> terms;
};

/// A size as `slope * atom + rest`, where `rest` has no term with the atom.
struct Line {
  Line(Size size, Atom &atom);

  Size slope, rest;
};

/// The symbols that `size` depends on, and only the computed ones of those.
llvm::SmallVector<Atom *> symbolsIn(Size size);
llvm::SmallVector<Atom *> computedSymbolsOf(Size size);

/// The greatest common divisor of all coefficients but the constant term's.
int64_t contentOf(Size size);

/// Computes a size in other numbers than those of `Size`, such as intervals or instructions.
template <class Number, class Constant, class ValueOf>
Number evaluateTerms(Size size, Constant constant, ValueOf valueOf) {
  std::optional<Number> sum;
  for (const Term &term : size.terms()) {
    std::optional<Number> product;
    for (Atom *atom : term.factors)
      product = product ? *product * valueOf(*atom) : valueOf(*atom);
    if (!product)
      product = constant(term.coefficient);
    else if (term.coefficient != 1)
      product = *product * constant(term.coefficient);
    sum = sum ? *sum + *product : *product;
  }
  return sum ? *sum : constant(0);
}

} // namespace tenon
