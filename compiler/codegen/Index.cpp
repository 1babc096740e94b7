#include "compiler/codegen/Index.h"

#include "mlir/Dialect/Arith/IR/Arith.h"

#include <map>
#include <numeric>

using namespace mlir;

namespace tenon::codegen {
namespace {

/// An index as `high * unit + low`.
struct Separated {
  Index high, low;
};

/// A number of units that leaves of `value` a rest that is not negative, and is small. A quotient
/// by a symbol would hide how small, and so is the last resort.
Size wholeUnits(Size value, Size unit) {
  if (!unit.isStatic()) {
    Size estimate = longDivision(value, unit);
    for (Size units : {estimate, estimate - 1})
      if (surely(value >= units * unit))
        return units;
  }
  return value / unit;
}

/// How many quotients the numbers below `count` have, or a few more if that is a simpler formula.
Size quotientCount(Size count, Size divisor) {
  Size estimate = divisor.isStatic() && count.isStatic() ? 0 : longDivision(count, divisor);
  return surely(count <= estimate * divisor) ? estimate : ceilDiv(count, divisor);
}

/// `high` takes every term that `unit` divides, and enough of the offset that the least value of
/// `low` lies in [0, unit). By 10, `20 * i + 3 * j + 47` is `(2 * i + 4) * 10 + (3 * j + 7)`.
Separated separate(const Index &index, Size unit) {
  Index high;
  Index low(index.offset);
  for (Index::Term term : index.terms) {
    if (std::optional<Size> scale = exactQuotient(term.scale, unit))
      high.terms.push_back({term.variable, *scale, term.max});
    else
      low.terms.push_back(term);
  }
  high.offset = wholeUnits(low.min(), unit);
  low.offset -= high.offset * unit;
  return {high, low};
}

/// A factor of `divisor` such that `index` is a multiple of it plus terms that stay below it. Those
/// terms only fill the gaps between the multiples, and so cannot change the quotient. For
/// `8 * v + lane` and the divisor 32 it is 8. At worst it is 1.
Size commonUnit(const Index &index, Size divisor) {
  auto largestFirst = index.terms;
  std::ranges::sort(largestFirst, std::greater(),
                    [](const Index::Term &term) { return std::abs(term.scale.typical()); });
  Size unit = divisor;
  for (const Index::Term &term : largestFirst) {
    unit = commonFactor(unit, term.scale);
    if (separate(index, unit).low.isWithin(unit))
      return unit;
  }
  return 1;
}

/// How many regions lie around the definition of `value`.
int depthOf(Value value) {
  int depth = 0;
  for (Region *region = value.getParentRegion(); region; region = region->getParentRegion())
    ++depth;
  return depth;
}

} // namespace

Index::Index(Value variable, Size count) : offset(0) {
  if (possibly(count > 1))
    terms.push_back({variable, 1, count - 1});
}

Index Index::operator+(const Index &other) const {
  Index sum = *this;
  sum.offset += other.offset;
  for (const Term &term : other.terms) {
    auto *same = llvm::find_if(sum.terms, [&](Term &own) { return own.variable == term.variable; });
    if (same == sum.terms.end()) {
      sum.terms.push_back(term);
      continue;
    }
    same->scale += term.scale;
    if (same->scale == 0)
      sum.terms.erase(same);
  }
  return sum;
}

Index Index::operator*(Size factor) const {
  Index product(offset * factor);
  if (factor != 0)
    for (const Term &term : terms)
      product.terms.push_back({term.variable, term.scale * factor, term.max});
  return product;
}

Size Index::min() const {
  Size sum = offset;
  for (const Term &term : terms)
    sum += tenon::min(term.scale, 0) * term.max;
  return sum;
}

Size Index::max() const {
  Size sum = offset;
  for (const Term &term : terms)
    sum += tenon::max(term.scale, 0) * term.max;
  return sum;
}

std::optional<Size> Index::laneStep() const {
  Size step = 0;
  for (const Term &term : terms) {
    if (term.isLaneNumber())
      step = term.scale;
    else if (!term.isUniform())
      return std::nullopt;
  }
  return step;
}

SmallVector<Index, 4> Index::byLoopDepth() const {
  std::map<int, Index> atDepth;
  for (const Term &term : terms)
    if (term.isUniform())
      atDepth[depthOf(term.variable)].terms.push_back(term);
  auto summands = llvm::to_vector<4>(llvm::make_second_range(atDepth));
  if (offset != 0)
    summands.push_back(offset);
  return summands;
}

Expr Indexer::scalar(const Index &index) {
  auto terms = llvm::filter_to_vector(index.terms, [](auto &term) { return term.isUniform(); });
  if (terms.empty())
    return code.size(index.offset);
  // Outer loops' variables first, so that the start of the sum can be hoisted.
  std::ranges::sort(terms,
                    [](auto &a, auto &b) { return depthOf(a.variable) < depthOf(b.variable); });
  auto valueOf = [&](const Index::Term &term) {
    Expr variable(code, term.variable);
    return term.scale == 1 ? variable : variable * term.scale;
  };
  Expr sum = valueOf(terms.front());
  for (const Index::Term &term : llvm::drop_begin(terms))
    sum = sum + valueOf(term);
  return index.offset == 0 ? sum : sum + index.offset;
}

Expr Indexer::vector(const Index &index, Lanes lanes, Size limit) {
  auto fits32Bits = [](Size bound) { return surely(bound <= INT32_MAX); };
  bool isNarrow = fits32Bits(-index.min()) && fits32Bits(index.max()) && fits32Bits(limit);
  unsigned width = isNarrow ? 32 : 64;
  Expr sum = code.splat(scalar(index).resize(width), lanes);
  for (const Index::Term &term : index.terms) {
    if (term.isLaneNumber())
      sum = sum + code.laneNumbers(sum.element(), lanes) * term.scale;
    else if (!term.isUniform())
      sum = sum + Expr(code, term.variable).resize(width) * term.scale;
  }
  return sum;
}

Index Indexer::call(Function function, const Index &index, Size count, Lanes lanes) {
  Size resultCount = function == Function::Quotient ? quotientCount(index.max() + 1, count) : count;
  for (const Call &known : llvm::reverse(calls)) {
    bool isSame = known.function == function && known.count == count && known.index == index;
    if (isSame && code.isInScope(known.result))
      return {known.result, resultCount};
  }

  Expr operand = index.isUniform() ? scalar(index) : vector(index, lanes, count);
  // A division may be moved out of the loops and branches that keep its divisor from being 0.
  Operand divisor = count.isStatic() ? Operand(count) : operand.like(count).atLeast(1);
  Expr result;
  switch (function) {
  case Function::Quotient:
    result = operand.apply<arith::DivUIOp>(divisor);
    break;
  case Function::Remainder:
    result = operand.apply<arith::RemUIOp>(divisor);
    break;
  case Function::Clamp:
    result = operand.atLeast(0).atMost(count - 1);
    break;
  }
  calls.push_back({function, index, count, result});
  return {result, resultCount};
}

void Indexer::suggestSplits(const Index &index, Size divisor) {
  for (const Index::Term &term : index.terms) {
    // After this many steps, the term is a multiple of the divisor again.
    Size period = divisor / commonFactor(term.scale, divisor);
    Size extent = term.max + 1;
    if (period != 1 && period != extent && divides(period, extent))
      splits.try_emplace(term.variable, period);
  }
}

Indexer::Division Indexer::divide(const Index &index, Size divisor, Lanes lanes) {
  auto [multiples, rest] = separate(index, divisor);
  if (rest.isWithin(divisor))
    return {multiples, rest};
  suggestSplits(rest, divisor);

  // `rest` is `units * unit + gap`, where `gap < unit`, so only `units` has to be divided.
  Size unit = commonUnit(rest, divisor);
  auto [units, gap] = separate(rest, unit);
  Index quotient = call(Function::Quotient, units, divisor / unit, lanes);
  Index remainder = call(Function::Remainder, units, divisor / unit, lanes);
  return {multiples + quotient, remainder * unit + gap};
}

Index Indexer::clamp(const Index &index, Size count) {
  if (index.isWithin(count))
    return index;
  if (index.terms.empty())
    return tenon::clamp(index.offset, 0, count - 1);
  return call(Function::Clamp, index, count, /*lanes=*/1);
}

} // namespace tenon::codegen
