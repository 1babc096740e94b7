#include "compiler/ttir/build/Attention.h"

#include <cmath>

namespace tenon::ttir {
namespace {

/// [batch, heads, rows, K] times [batch, shared heads, K, N]. The heads that share a matrix are
/// more rows of one product, so that it is not repeated.
Tensor groupedMatmul(Tensor lhs, Tensor rhs) {
  Size shared = rhs.size(1), rows = lhs.size(1) / shared * lhs.size(2);
  Tensor grouped = lhs.reshape({lhs.size(0), shared, rows, lhs.size(3)});
  Tensor product = matmul(grouped, rhs, atLeastF32(lhs.element()));
  return product.reshape(join({lhs.shape().drop_back(), rhs.size(3)}));
}

} // namespace

Tensor maskedScores(const AttentionArguments &arguments) {
  const auto &[query, key, value, mask, hidden, sink, scale, softCap, roundsWeights] = arguments;
  Tensor scores = groupedMatmul(query, key.transpose(2, 3));
  scores = scores * (scale ? *scale : 1 / std::sqrt(query.staticSize(3)));
  if (softCap)
    scores = tanh(scores / *softCap) * *softCap;
  if (mask && info(mask.element()).isBool())
    scores = where(mask, scores, -INFINITY);
  else if (mask)
    scores = scores + mask.atLeastF32();
  if (hidden)
    scores = where(hidden, -INFINITY, scores);
  return scores;
}

Tensor attention(const AttentionArguments &arguments) {
  return attentionAndLogSumExp(arguments).values;
}

AttentionResults attentionAndLogSumExp(const AttentionArguments &arguments) {
  arguments.query.expectRank(4);
  need(arguments.key.expectRank(4).size(1) > 0, "keys with heads");
  Tensor value = arguments.value.expectRank(4);
  need(value.size(1) > 0, "values with heads");

  Tensor scores = maskedScores(arguments);
  Tensor sink = arguments.sink ? arguments.sink.atLeastF32() : Tensor();
  Tensor largest = scores.max(3);
  if (sink)
    largest = maximum(largest, sink);
  // Where all keys are masked, this makes the weights 0 rather than NaN.
  largest = where(equal(largest, -INFINITY), 0, largest);

  Tensor weights = exp(scores - largest);
  Tensor total = weights.sum(3);
  if (sink)
    total = total + exp(sink - largest);
  if (arguments.roundsWeights)
    weights = weights.to(value.element()).to(total.element());
  // The largest weight is 1, so the total is below 1 only where all keys are masked. Dividing
  // after the product takes one division for each result, rather than for each score.
  Tensor sums = groupedMatmul(weights, value);
  total = maximum(total, 1);
  return {.values = sums / total, .logSumExp = largest + log(total)};
}

Tensor keyPositions(Tensor key) {
  Size keys = key.expectRank(4).size(2);
  return key.indicesAlong(2).reshape({1, 1, 1, keys});
}

} // namespace tenon::ttir
