#include "compiler/frontends/onnx/rules/Einsum.h"

#include "compiler/frontends/onnx/read/Model.h"

#include "llvm/ADT/StringExtras.h"

using namespace mlir;
using namespace tenon::ttir;

namespace tenon::onnx {
namespace {

/// A letter is its own code. The dimensions of an ellipsis count up to -1, so that they line up at
/// the end and sort before the letters.
using Labels = Dims;

struct Factor {
  int64_t dimOf(int64_t label) const { return llvm::find(labels, label) - labels.begin(); }
  bool has(int64_t label) const { return llvm::is_contained(labels, label); }
  Dims dimsOf(Ints some) const {
    return llvm::map_to_vector(some, [&](int64_t label) { return dimOf(label); });
  }

  Tensor tensor;
  Labels labels;
};

Labels parseLabels(StringRef text, int64_t ellipsisRank) {
  auto [before, after] = text.split("...");
  need(llvm::all_of(before, llvm::isAlpha) && llvm::all_of(after, llvm::isAlpha),
       "letters and at most one ellipsis in ", quoted(text));
  Labels labels(before.begin(), before.end());
  if (text.contains("..."))
    llvm::append_range(labels, llvm::seq(-std::max<int64_t>(ellipsisRank, 0), int64_t{0}));
  llvm::append_range(labels, after);
  return labels;
}

/// Makes each label occur once.
void takeDiagonals(Factor &term) {
  for (int64_t later = term.tensor.rank(); later-- > 0;) {
    int64_t first = term.dimOf(term.labels[later]);
    if (first == later)
      continue;
    Tensor x = term.tensor.moveDim(later, first + 1);
    int64_t size = x.staticSize(first);
    need(x.size(first + 1) == size, "one size for a repeated letter");
    term.tensor = x.flatten(first, first + 1).slice(first, 0, size * size, size + 1);
    term.labels.erase(term.labels.begin() + later);
  }
}

void sumAllBut(Factor &term, Ints kept) {
  Labels remaining = llvm::filter_to_vector(
      term.labels, [&](int64_t label) { return llvm::is_contained(kept, label); });
  Dims summed = otherDims(term.tensor.rank(), term.dimsOf(remaining));
  if (!summed.empty())
    term = {term.tensor.builder().reduce(Kind::Add, term.tensor, summed), remaining};
}

/// `kept` are the labels that the result or a later operand has.
Factor multiply(Factor lhs, Factor rhs, Ints kept) {
  sumAllBut(lhs, join({kept, rhs.labels}));
  sumAllBut(rhs, join({kept, lhs.labels}));
  Labels batch, summed, rows, columns;
  Shape left = lhs.tensor.shape(), right = rhs.tensor.shape();
  for (int64_t label : lhs.labels) {
    (!rhs.has(label) ? rows : llvm::is_contained(kept, label) ? batch : summed).push_back(label);
    if (!rhs.has(label))
      continue;
    Size &own = left[lhs.dimOf(label)], &other = right[rhs.dimOf(label)];
    own = other = own == 1 ? other : own;
  }
  llvm::copy_if(rhs.labels, std::back_inserter(columns),
                [&](int64_t label) { return !lhs.has(label); });
  Tensor product = lhs.tensor.builder().dot(
      lhs.tensor.broadcastTo(left), rhs.tensor.broadcastTo(right), lhs.dimsOf(batch),
      lhs.dimsOf(summed), rhs.dimsOf(batch), rhs.dimsOf(summed), lhs.tensor.element());
  return {product, join({batch, rows, columns})};
}

/// Without an arrow: the ellipsis, and then the letters that occur once, in the alphabet's order.
Labels impliedLabels(const Labels &all) {
  Labels labels = llvm::filter_to_vector(
      all, [&](int64_t label) { return label < 0 || llvm::count(all, label) == 1; });
  llvm::sort(labels);
  labels.erase(llvm::unique(labels), labels.end());
  return labels;
}

} // namespace

Tensor einsum(StringRef equation, ArrayRef<Tensor> operands) {
  std::string text = equation.str();
  std::erase(text, ' ');
  auto [left, right] = StringRef(text).split("->");
  SmallVector<StringRef> parts;
  left.split(parts, ',');
  need(parts.size() == operands.size(), "a term for each input in ", quoted(equation));

  SmallVector<Factor> terms;
  Labels all;
  for (auto [part, operand] : llvm::zip(parts, operands)) {
    Factor &term = terms.emplace_back(
        operand, parseLabels(part, operand.rank() - llvm::count_if(part, llvm::isAlpha)));
    need(std::ssize(term.labels) == operand.rank() && operand.element() == operands[0].element(),
         "inputs of one type, with a letter for each dimension, but has ", quoted(part), " for ",
         operand.shape());
    all.append(term.labels);
    takeDiagonals(term);
  }
  int64_t ellipsisRank = all.empty() ? 0 : -*llvm::min_element(all);
  Labels result =
      StringRef(text).contains("->") ? parseLabels(right, ellipsisRank) : impliedLabels(all);
  for (int64_t label : result)
    need(llvm::is_contained(all, label) && llvm::count(result, label) == 1,
         "distinct letters of its inputs in ", quoted(right));

  Factor total = terms.front();
  for (size_t next = 1; next < terms.size(); ++next) {
    Labels kept = result;
    for (const Factor &later : llvm::drop_begin(terms, next + 1))
      kept.append(later.labels);
    total = multiply(total, terms[next], kept);
  }
  sumAllBut(total, result);
  return total.tensor.permute(total.dimsOf(result));
}

} // namespace tenon::onnx
