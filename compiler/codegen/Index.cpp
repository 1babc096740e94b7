#include "compiler/codegen/Index.h"

#include "mlir/Dialect/Arith/IR/Arith.h"

#include <map>
#include <numeric>

using namespace mlir;

namespace tenon::cpu {
namespace {

/// `index = high * unit + low`, where `high` takes every term that `unit` divides and the least
/// value of `low` lies in [0, unit).
std::pair<Index, Index> separate(const Index &index, int64_t unit) {
  Index high, low(index.offset);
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
    if (same == sum.terms.end())
      sum.terms.push_back(term);
    else if ((same->scale += term.scale) == 0)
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

int64_t Index::max() const {
  int64_t sum = offset;
  for (const Term &term : terms)
    sum += std::max<int64_t>(term.scale, 0) * term.max;
  return sum;
}

int64_t Index::min() const { return -(*this * -1).max(); }

std::optional<int64_t> Index::laneStep() const {
  int64_t step = 0;
  for (const Term &term : terms) {
    if (!term.variable)
      step = term.scale;
    else if (!term.isUniform())
      return std::nullopt;
  }
  return step;
}

SmallVector<Index, 4> Index::byDepth() const {
  std::map<int, Index> parts;
  for (const Term &term : terms)
    if (term.isUniform())
      parts[depthOf(term.variable)].terms.push_back(term);
  if (offset != 0)
    parts[INT_MAX] = offset;
  return llvm::to_vector<4>(llvm::make_second_range(parts));
}

Expr Indexer::scalar(const Index &index) {
  auto terms = llvm::filter_to_vector(index.terms, [](auto &term) { return term.isUniform(); });
  // Outer loops' variables first, so that the start of the sum can be hoisted.
  std::ranges::sort(terms,
                    [](auto &a, auto &b) { return depthOf(a.variable) < depthOf(b.variable); });
  if (terms.empty())
    return code.integer(index.offset);
  Expr sum;
  for (const Index::Term &term : terms) {
    Expr variable(code, term.variable);
    Expr scaled = term.scale == 1 ? variable : variable * term.scale;
    sum = sum.value ? sum + scaled : scaled;
  }
  return index.offset ? sum + index.offset : sum;
}

Expr Indexer::vector(const Index &index, int lanes, int64_t limit) {
  unsigned width = llvm::isInt<32>(std::max({-index.min(), index.max(), limit})) ? 32 : 64;
  Expr sum = code.splat(scalar(index).resize(width), lanes);
  for (const Index::Term &term : index.terms) {
    if (!term.variable)
      sum = sum + code.laneNumbers(sum.element(), lanes) * term.scale;
    else if (!term.isUniform())
      sum = sum + Expr(code, term.variable).resize(width) * term.scale;
  }
  return sum;
}

Index Indexer::call(Function function, const Index &index, int64_t count, int lanes) {
  int64_t values = function == Function::Quotient ? index.max() / count + 1 : count;
  for (const Call &known : llvm::reverse(calls))
    if (known.function == function && known.count == count && known.index == index &&
        code.reaches(known.result))
      return {known.result, values};
  Expr operand = index.isUniform() ? scalar(index) : vector(index, lanes, count);
  Expr result = function == Function::Clamp      ? operand.atLeast(0).atMost(count - 1)
                : function == Function::Quotient ? operand.apply<arith::DivUIOp>(count)
                                                 : operand.apply<arith::RemUIOp>(count);
  calls.push_back({function, index, count, result});
  return {result, values};
}

std::pair<Index, Index> Indexer::divide(const Index &index, int64_t divisor, int lanes) {
  auto [quotient, rest] = separate(index, divisor);
  if (rest.isWithin(divisor))
    return {quotient, rest};

  for (const Index::Term &term : rest.terms) {
    int64_t inner = divisor / std::gcd(term.scale, divisor), extent = term.max + 1;
    if (inner < extent && extent % inner == 0)
      splits.try_emplace(term.variable, inner);
  }

  // Terms that only fill the gaps between the larger ones take no part in the division. This keeps
  // the lanes out of it whenever a vector cannot straddle a multiple of the divisor.
  auto largestFirst = rest.terms;
  std::ranges::sort(largestFirst,
                    [](auto &a, auto &b) { return std::abs(a.scale) > std::abs(b.scale); });
  int64_t unit = divisor;
  for (const Index::Term &term : largestFirst)
    if (unit = std::gcd(unit, term.scale); separate(rest, unit).second.isWithin(unit))
      break;
  auto [units, gap] = separate(rest, unit);
  return {quotient + call(Function::Quotient, units, divisor / unit, lanes),
          call(Function::Remainder, units, divisor / unit, lanes) * unit + gap};
}

Index Indexer::clamp(const Index &index, int64_t count) {
  if (index.isWithin(count))
    return index;
  if (index.terms.empty())
    return std::clamp<int64_t>(index.offset, 0, count - 1);
  return call(Function::Clamp, index, count, 1);
}

} // namespace tenon::cpu
