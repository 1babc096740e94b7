// Scaled dot-product attention.
#pragma once

#include "compiler/ttir/build/Builder.h"

namespace tenon::ttir {

struct AttentionArguments {
  /// [batch, heads, queries, size]
  Tensor query;
  /// [batch, key heads, keys, size]. With fewer heads than the query has, each serves that many
  /// adjacent ones, as in grouped-query attention.
  Tensor key;
  /// [batch, key heads, keys, any size]
  Tensor value;

  // These may be absent, and broadcast against the scores: [batch, heads, queries, keys].

  /// Numbers that are added to the scores, or bools that are true where a query may see a key.
  Tensor mask = {};
  /// True where a query may not see a key, whatever the mask says. For causal attention
  /// it is `keyPositions(key) > query.indicesAlong(2)`.
  Tensor hidden = {};
  /// One more score for each query, that of a key without a value.
  Tensor sink = {};

  /// By default `1 / sqrt(size)`.
  std::optional<double> scale = {};
  /// If present, a scaled score `s` becomes `softCap * tanh(s / softCap)` before it is masked.
  std::optional<double> softCap = {};
  /// Whether the weights are rounded to the values' type before they multiply them.
  bool roundsWeights = false;
};

/// `softmax(query @ key.T * scale + mask) @ value`. It computes in f32 or wider, and gives that
/// type. As in PyTorch, a query that may see no key gives zeros.
Tensor attention(const AttentionArguments &arguments);

struct AttentionResults {
  Tensor values;
  /// Of each query's scores, as [batch, heads, queries, 1]; 0 if it may see no key.
  Tensor logSumExp;
};

/// Also gives what the gradient needs.
AttentionResults attentionAndLogSumExp(const AttentionArguments &arguments);

/// What the softmax takes, as [batch, heads, queries, keys].
Tensor maskedScores(const AttentionArguments &arguments);

/// 0, 1, 2... as i32, along the dimension where the scores have their keys.
Tensor keyPositions(Tensor key);

} // namespace tenon::ttir
