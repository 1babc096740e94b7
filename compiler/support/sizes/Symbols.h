// The symbols of one compile, and all that is known of them. It owns every `Size`'s formula.
#pragma once

#include "compiler/support/sizes/Polynomial.h"

#include "llvm/ADT/DenseMap.h"

#include <deque>
#include <map>
#include <unordered_map>
#include <unordered_set>

namespace mlir {
class MLIRContext;
} // namespace mlir

namespace tenon {

/// Bounds on a size. The type holds every `int64_t` exactly, and their products without overflow.
struct Interval {
  Interval operator+(const Interval &other) const;
  Interval operator*(const Interval &other) const;
  Interval dividedBy(const Interval &divisor) const;

  long double least, most;
};

/// A `?` dimension of the entry, and the symbol that stands for it.
struct OpenDimension {
  Atom *symbol;
  /// The N of `argN`.
  int64_t argument;
  int64_t dim;
};

/// What every call must meet.
struct Constraint {
  /// What the user is told if a call does not.
  std::string describe() const;

  /// It must not be negative; in an equation it must be zero.
  Size margin;
  bool isEquation = false;
  /// The model's own words, in which `{0}` stands for the first of `shown`. If there are none, the
  /// constraint is described as what `subject` needs.
  std::string message = {};
  llvm::SmallVector<Size, 0> shown = {};
  std::string subject = {};
  /// The model allows more, but only once it is compiled for fixed shapes.
  bool isAssumption = false;
};

class Symbols {
public:
  static Symbols &of(mlir::MLIRContext *context);

  //===--- Symbols ---===//

  /// A new symbol, which is not negative.
  Atom &addSymbol(const std::string &name, int64_t typical);
  /// Null if there is none.
  Atom *findSymbol(llvm::StringRef name) const;
  /// Does nothing unless `size` is a symbol and `name` is an identifier that is still free.
  void rename(Size size, llvm::StringRef name);

  size_t symbolCount() const { return symbolsByName.size(); }

  std::vector<OpenDimension> openDimensions;

  //===--- Constraints ---===//

  /// Adds a constraint, and from now on relies on it. It fills in the current `subject`.
  void constrain(Constraint constraint);
  /// Adds one that later sizes have no use for, and that would only slow proofs down.
  void checkOnly(Claim claim);
  const std::vector<Constraint> &constraints() const { return allConstraints; }
  /// Makes a constraint of each fact that follows from constraints on computed symbols but is about
  /// fewer of them. Code that runs before the rest are known may rely on it.
  void checkDerivedFacts();
  /// Counts what has been learnt. Sizes from before the last lesson may not be canonical any more.
  int lessons() const { return lessonCount; }
  /// `size`, with the atoms replaced that equations have made redundant.
  Size resolve(Size size);

  /// Describes the op that is being converted, for the constraints that it adds.
  std::function<std::string()> subject;
  /// Whether those constraints are assumptions.
  bool isAssuming = false;
  /// Only the compiler's own dumps may spell sizes out, since nothing checks that they are right.
  bool allowsText = true;

  //===--- Proofs, in Prover.cpp ---===//

  /// Whether `margin` is never negative. It may fail to see that.
  bool prove(Size margin);
  Interval rangeOf(Size size);
  int64_t typicalValueOf(Size size);
  /// Corrects the guesses at the symbols of `size`, so that it is typically at least `least`.
  void expectAtLeast(Size size, int64_t least);
  /// Relies on `claim` from now on, and checks nothing.
  void assume(Claim claim);

  /// Forgets, when it ends, what has been assumed since it began.
  class Scope {
  public:
    explicit Scope(Symbols &symbols) : symbols(symbols), known(symbols.learners.size()) {}
    Scope(const Scope &) = delete;
    ~Scope();

  private:
    Symbols &symbols;
    size_t known;
  };

  //===--- For `Size` ---===//

  const Polynomial &intern(Polynomial polynomial);
  /// A quotient or a minimum, whose operands are canonical.
  Size function(Atom::Kind kind, Size lhs, Size rhs);

private:
  struct Hash {

    size_t operator()(const std::tuple<Atom::Kind, Size, Size> &key) const {
      return llvm::hash_value(key);
    }
  };

  Atom &addAtom(Atom::Kind kind);
  bool learnEquation(Size difference);
  bool search(Size margin);
  bool eliminateNewest(Size margin);
  llvm::SmallVector<Size> boundsOf(Atom &atom);
  Interval rangeOf(Atom &atom);
  long double typicalValueOf(Atom &atom);
  void forgetProofs();

  std::deque<Atom> atoms;
  std::unordered_set<Polynomial, Polynomial::Hash> polynomials;
  std::unordered_map<std::tuple<Atom::Kind, Size, Size>, Atom *, Hash> functions;
  std::map<std::string, Atom *, std::less<>> symbolsByName;
  std::vector<Constraint> allConstraints;
  /// Each with the number of the constraint that it follows from.
  std::vector<std::pair<Size, size_t>> derivedFacts;
  int lessonCount = 0;

  /// The atom of each fact, in the order in which they were assumed.
  std::vector<Atom *> learners;
  // What follows from the facts as they are now.
  std::unordered_map<Size, bool, Size::Hash> proofs;
  llvm::DenseMap<Atom *, Interval> ranges;
  llvm::DenseMap<Atom *, long double> typicalValues;
  /// How many more eliminations the current proof may try.
  int effort = 0;
};

} // namespace tenon
