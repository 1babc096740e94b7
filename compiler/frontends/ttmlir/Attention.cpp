// Attention and its heads. Tensors are [batch, heads, tokens, size] unless a comment says
// otherwise.
#include "compiler/ttir/build/Attention.h"
#include "compiler/frontends/ttmlir/Rule.h"

namespace tenon::ttmlir {
namespace {

std::optional<double> scaleOf(const Source &op) {
  return op.attribute("scale") ? std::optional(op.number("scale")) : std::nullopt;
}

/// A sink is a score for each head, which may fill a row of a tile.
Tensor sinkOfEachHead(Tensor sink, Tensor query) {
  if (!sink || sink.rank() > 2)
    return sink;
  return (sink.rank() == 2 ? sink.slice(1, 0, 1) : sink).along(query, 1);
}

Results scaledDotProductAttention(const Source &op) {
  auto [query, key, value] = op.operands<3>();
  bool isCausal = op.integer("is_causal", 1);
  int64_t window = op.integer("sliding_window_size", 0);
  Tensor ahead = keyPositions(key) - query.expectRank(4).indicesAlong(2);
  Tensor hidden;
  if (isCausal && window)
    hidden = (ahead > 0) | (ahead < 1 - window);
  else if (isCausal)
    hidden = ahead > 0;
  else if (window)
    hidden = abs(ahead) > int64_t{window / 2};
  return ttir::attention({.query = query,
                          .key = key,
                          .value = value,
                          .mask = op.optionalOperand(3),
                          .hidden = hidden,
                          .sink = sinkOfEachHead(op.optionalOperand(4), query),
                          .scale = scaleOf(op)});
}

/// Of attention for one new token of each sequence.
struct DecodeOperands {
  /// [1, batch, heads, size], as the result is.
  Tensor query;
  Tensor key, value;
  // These may be absent.
  /// [batch, 1, heads, keys] or [batch, heads, 1, keys]
  Tensor mask;
  /// Of each sequence's new token.
  Tensor position;
  Tensor sink;
};

Tensor attendToCache(const Source &op, const DecodeOperands &operands) {
  const auto &[newQuery, key, value, mask, position, sink] = operands;
  Tensor query = newQuery.permute({1, 2, 0, 3});
  bool isCausal = op.integer("is_causal", 1);
  int64_t window = op.integer("sliding_window_size", 0);
  Tensor hidden;
  if (isCausal || window) {
    need(bool(position), "each sequence's position");
    Tensor ahead = keyPositions(key) - position.toIndex().along(query, 0);
    if (isCausal && window)
      hidden = (ahead > 0) | (ahead < 1 - window);
    else
      hidden = isCausal ? ahead > 0 : ahead < 1 - window;
  }
  Tensor result = ttir::attention(
      {.query = query,
       .key = key,
       .value = value,
       .mask = mask && mask.expectRank(4).size(2) != 1 ? mask.transpose(1, 2) : mask,
       .hidden = hidden,
       .sink = sinkOfEachHead(sink, query),
       .scale = scaleOf(op)});
  return result.permute({2, 0, 1, 3});
}

/// Each sequence's blocks of a cache of [blocks, heads, tokens, size], end to end.
Tensor unpage(Tensor cache, Tensor pageTable) {
  Tensor blocks = cache.expectRank(4).take(0, pageTable.expectRank(2)).transpose(1, 2);
  Size tokens = pageTable.size(1) * cache.size(2);
  return blocks.reshape({pageTable.size(0), cache.size(1), tokens, cache.size(3)});
}

Results decode(const Source &op) {
  auto [query, key, value] = op.operands<3>();
  return attendToCache(op, {.query = query,
                            .key = key,
                            .value = value,
                            .mask = op.optionalOperand(3),
                            .position = op.optionalOperand(4),
                            .sink = op.optionalOperand(5)});
}

Results pagedDecode(const Source &op) {
  auto [query, keyBlocks, valueBlocks, pageTable] = op.operands<4>();
  return attendToCache(op, {.query = query,
                            .key = unpage(keyBlocks, pageTable),
                            .value = unpage(valueBlocks, pageTable),
                            .mask = op.optionalOperand(5),
                            .position = op.optionalOperand(6),
                            .sink = op.optionalOperand(7)});
}

/// In latent attention, the values may be the first features of the keys.
Tensor latentValues(const Source &op, Tensor key, Tensor value) {
  int64_t size = op.integer("head_dim_v");
  need(0 < size && size <= (value ? value : key).staticSize(-1),
       "a `head_dim_v` that its values have");
  return (value ? value : key).slice(-1, 0, size);
}

Results latentPrefill(const Source &op) {
  auto [query, key] = op.operands<2>();
  Tensor isLater = keyPositions(key) > query.expectRank(4).indicesAlong(2);
  return ttir::attention({.query = query,
                          .key = key,
                          .value = latentValues(op, key, op.optionalOperand(2)),
                          .mask = op.optionalOperand(3),
                          .hidden = op.integer("is_causal", 1) ? isLater : Tensor(),
                          .scale = scaleOf(op)});
}

Results pagedLatentDecode(const Source &op) {
  auto [query, keyBlocks] = op.operands<2>();
  Tensor pageTable = op.optionalOperand(3);
  need(bool(pageTable), "a page table");
  Tensor valueBlocks = latentValues(op, keyBlocks, op.optionalOperand(2));
  return attendToCache(op, {.query = query,
                            .key = unpage(keyBlocks, pageTable),
                            .value = unpage(valueBlocks, pageTable),
                            .mask = op.optionalOperand(4),
                            .position = op.optionalOperand(5),
                            .sink = op.optionalOperand(6)});
}

/// DeepSeek's indexer, which rates the keys for sparse attention by a weighted sum over its heads.
Results indexerScores(const Source &op) {
  auto [query, key, weights] = op.operands<3>();
  Tensor products = matmul(query.expectRank(4), key.expectRank(4).transpose(2, 3),
                           ttir::atLeastF32(query.element()));
  Tensor scores = (maximum(products, 0) * weights).sum(1);
  Tensor ahead = (keyPositions(key) - query.indicesAlong(2)).toIndex();
  return where(ahead > op.integer("chunk_start_idx", 0), -INFINITY, scores);
}

/// Causal attention of the queries that follow `chunkStart`.
Results chunkedAttention(const Source &op) {
  auto [query, keyBlocks, valueBlocks, pageTable, chunkStart] = op.operands<5>();
  Tensor key = unpage(keyBlocks, pageTable);
  Tensor queryPositions = query.expectRank(4).indicesAlong(2) + chunkStart.toIndex().reshape({});
  return ttir::attention({.query = query,
                          .key = key,
                          .value = unpage(valueBlocks, pageTable),
                          .hidden = keyPositions(key) > queryPositions,
                          .scale = scaleOf(op)});
}

/// The input is [batch, tokens, features], with the query's heads first, then the key's and the
/// value's. The last two may come as an operand of their own.
Results splitHeads(const Source &op) {
  int64_t heads = op.integer("num_heads"), keyHeads = op.integer("num_kv_heads", heads);
  Tensor input = op.operand(0).expectRank(3);
  if (Tensor keyAndValue = op.optionalOperand(1)) {
    need(demandEqual(keyAndValue.expectRank(3).shape().drop_back(), input.shape().drop_back()),
         "inputs of one length");
    input = op.b.concat({input, keyAndValue.to(input.element())}, 2);
  }
  need(0 < keyHeads && keyHeads <= heads && demand(heads <= input.size(2)), "heads");
  int64_t allHeads = heads + 2 * keyHeads;
  Tensor split = input.unflatten(2, {allHeads, input.size(2) / allHeads}).transpose(1, 2);
  Tensor query = split.slice(1, 0, heads);
  Tensor key = split.slice(1, heads, heads + keyHeads);
  Tensor value = split.slice(1, heads + keyHeads, allHeads);
  return {query, op.integer("transpose_key") ? key.transpose(2, 3) : key, value};
}

Results concatenateHeads(const Source &op) {
  Tensor x = op.operand(0).expectRank(4).transpose(1, 2);
  return x.reshape({x.size(0), x.size(1), x.size(2) * x.size(3)});
}

} // namespace

Rules attentionRules() {
  return {
      {"scaled_dot_product_attention", scaledDotProductAttention},
      {"scaled_dot_product_attention_decode", decode},
      {"paged_scaled_dot_product_attention_decode", pagedDecode},
      {"chunked_scaled_dot_product_attention", chunkedAttention},
      {"flash_mla_prefill", latentPrefill},
      {"paged_flash_multi_latent_attention_decode", pagedLatentDecode},
      {"indexer_score_dsa", indexerScores},
      {"split_query_key_value_and_split_heads", splitHeads},
      {"concatenate_heads", concatenateHeads},
  };
}

} // namespace tenon::ttmlir
