#include "compiler/codegen/SizeValues.h"

#include "compiler/codegen/Code.h"
#include "compiler/support/sizes/Polynomial.h"

using namespace mlir;

namespace tenon::codegen {

/// Rounds down, for a dividend of either sign. Sizes are computed even in calls that skip their
/// users, so a divisor of 0 must not trap.
static Expr floorDivide(Expr dividend, Expr divisor) {
  Expr onesIfNegative = dividend.apply<arith::ShRSIOp>(63);
  return (dividend ^ onesIfNegative).apply<arith::DivUIOp>(divisor.atLeast(1)) ^ onesIfNegative;
}

void SizeValues::bind(Atom &symbol, Expr value) {
  atoms[&symbol] = {value, places.size()};
  places.push_back(value.value.getDefiningOp());
}

Expr SizeValues::valueOf(Size size) { return compute(size).value; }

SizeValues::Placed SizeValues::writeAt(size_t place, function_ref<Expr()> write) {
  OpBuilder::InsertionGuard guard(code);
  code.setInsertionPointAfter(places[place]);
  Expr value = write();
  places[place] = &*std::prev(code.getInsertionPoint());
  return {value, place};
}

SizeValues::Placed SizeValues::compute(Size size) {
  if (size.isStatic() || size.isUnknown())
    return {code.integer(size.staticValue())};
  if (auto known = sizes.find(size); known != sizes.end())
    return known->second;

  size_t place = 0;
  for (const Term &term : size.terms())
    for (Atom *atom : term.factors)
      place = std::max(place, compute(*atom).place);
  return sizes[size] = writeAt(place, [&] {
           return evaluateTerms<Expr>(
               size, [&](int64_t constant) { return code.integer(constant); },
               [&](Atom &atom) { return atoms.at(&atom).value; });
         });
}

SizeValues::Placed SizeValues::compute(Atom &atom) {
  if (auto known = atoms.find(&atom); known != atoms.end())
    return known->second;
  if (atom.kind == Atom::Kind::Symbol)
    base::fail("the symbol ", atom.name, " is no dimension of an input");

  Placed lhs = compute(atom.lhs);
  Placed rhs = compute(atom.rhs);
  Placed result = writeAt(std::max(lhs.place, rhs.place), [&] {
    bool isQuotient = atom.kind == Atom::Kind::Quotient;
    return isQuotient ? floorDivide(lhs.value, rhs.value) : lhs.value.atMost(rhs.value);
  });
  return atoms[&atom] = result;
}

} // namespace tenon::codegen
