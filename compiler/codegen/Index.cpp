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

/// `high` takes every term that `unit` divides, and enough of the offset that the least value of
/// `low` lies in [0, unit). By 10, `20 * i + 3 * j + 47` is `(2 * i + 4) * 10 + (3 * j + 7)`.
Separated separate(const Index &index, int64_t unit) {
  Index high;
  Index low(index.offset);
  for (Index::Term term : index.terms) {
    if (term.scale % unit == 0)
      high.terms.push_back({term.variable, term.scale / unit, term.max});
    else
      low.terms.push_back(term);
  }
  high.offset = llvm::divideFloorSigned(low.min(), unit);
  low.offset -= high.offset * unit;
  return {high, low};
}

/// A factor of `divisor` such that `index` is a multiple of it plus terms that stay below it. Those
/// terms only fill the gaps between the multiples, and so cannot change the quotient. For
/// `8 * v + lane` and the divisor 32 it is 8. At worst it is 1.
int64_t commonUnit(const Index &index, int64_t divisor) {
  auto largestFirst = index.terms;
  std::ranges::sort(largestFirst,
                    [](auto &a, auto &b) { return std::abs(a.scale) > std::abs(b.scale); });
  int64_t unit = divisor;
  for (const Index::Term &term : largestFirst) {
    unit = std::gcd(unit, term.scale);
    if (separate(index, unit).low.isWithin(unit))
      break;
  }
  return unit;
}

/// How many regions lie around the definition of `value`.
int depthOf(Value value) {
  int depth = 0;
  for (Region *region = value.getParentRegion(); region; region = region->getParentRegion())
    ++depth;
  return depth;
}

} // namespace

Index::Index(Value variable, int64_t count) : offset(0) {
  if (count > 1)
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

Index Index::operator*(int64_t factor) const {
  Index product(offset * factor);
  if (factor != 0)
    for (const Term &term : terms)
      product.terms.push_back({term.variable, term.scale * factor, term.max});
  return product;
}

int64_t Index::min() const {
  int64_t sum = offset;
  for (const Term &term : terms)
    sum += std::min<int64_t>(term.scale, 0) * term.max;
  return sum;
}

int64_t Index::max() const {
  int64_t sum = offset;
  for (const Term &term : terms)
    sum += std::max<int64_t>(term.scale, 0) * term.max;
  return sum;
}

std::optional<int64_t> Index::laneStep() const {
  int64_t step = 0;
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
    return code.integer(index.offset);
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

Expr Indexer::vector(const Index &index, int lanes, int64_t limit) {
  int64_t largest = std::max({-index.min(), index.max(), limit});
  unsigned width = llvm::isInt<32>(largest) ? 32 : 64;
  Expr sum = code.splat(scalar(index).resize(width), lanes);
  for (const Index::Term &term : index.terms) {
    if (term.isLaneNumber())
      sum = sum + code.laneNumbers(sum.element(), lanes) * term.scale;
    else if (!term.isUniform())
      sum = sum + Expr(code, term.variable).resize(width) * term.scale;
  }
  return sum;
}

Index Indexer::call(Function function, const Index &index, int64_t count, int lanes) {
  int64_t resultCount = function == Function::Quotient ? index.max() / count + 1 : count;
  for (const Call &known : llvm::reverse(calls)) {
    bool isSame = known.function == function && known.count == count && known.index == index;
    if (isSame && code.isInScope(known.result))
      return {known.result, resultCount};
  }

  Expr operand = index.isUniform() ? scalar(index) : vector(index, lanes, count);
  Expr result;
  switch (function) {
  case Function::Quotient:
    result = operand.apply<arith::DivUIOp>(count);
    break;
  case Function::Remainder:
    result = operand.apply<arith::RemUIOp>(count);
    break;
  case Function::Clamp:
    result = operand.atLeast(0).atMost(count - 1);
    break;
  }
  calls.push_back({function, index, count, result});
  return {result, resultCount};
}

void Indexer::suggestSplits(const Index &index, int64_t divisor) {
  for (const Index::Term &term : index.terms) {
    // After this many steps, the term is a multiple of the divisor again.
    int64_t period = divisor / std::gcd(term.scale, divisor);
    int64_t extent = term.max + 1;
    if (period < extent && extent % period == 0)
      splits.try_emplace(term.variable, period);
  }
}

Indexer::Division Indexer::divide(const Index &index, int64_t divisor, int lanes) {
  auto [multiples, rest] = separate(index, divisor);
  if (rest.isWithin(divisor))
    return {multiples, rest};
  suggestSplits(rest, divisor);

  // `rest` is `units * unit + gap`, where `gap < unit`, so only `units` has to be divided.
  int64_t unit = commonUnit(rest, divisor);
  auto [units, gap] = separate(rest, unit);
  Index quotient = call(Function::Quotient, units, divisor / unit, lanes);
  Index remainder = call(Function::Remainder, units, divisor / unit, lanes);
  return {multiples + quotient, remainder * unit + gap};
}

Index Indexer::clamp(const Index &index, int64_t count) {
  if (index.isWithin(count))
    return index;
  if (index.terms.empty())
    return std::clamp<int64_t>(index.offset, 0, count - 1);
  return call(Function::Clamp, index, count, /*lanes=*/1);
}

} // namespace tenon::codegen
