// Attention, its heads and its caches.
#include "compiler/frontends/ttmlir/Rule.h"

using namespace mlir;
using namespace tenon::ttir;

namespace tenon::ttmlir {
namespace {

using enum EltwiseOpType;
using Optional = std::optional<Array>;

/// All are [batch, heads, tokens, size], or broadcast to the scores. A sink is one more score, of
/// a key without a value.
Array attend(S s, const Array &query, const Array &key, const Array &value, const Optional &mask,
             const Optional &hidden, const Optional &sink) {
  int64_t heads = query.ofRank(4).size(1), shared = key.ofRank(4).size(1);
  need(shared > 0, "keys with heads");
  // The queries that share a head of keys are more rows of one product.
  auto grouped = [&](const Array &x) {
    return x.reshape({x.size(0), shared, heads / shared * x.size(2), x.size(3)});
  };
  auto product = [&](const Array &x, const Array &y) {
    return grouped(x)
        .matmul(y, x.wide().element())
        .reshape(join({x.shape().drop_back(), y.size(3)}));
  };
  double scale = s.number("scale", 1 / std::sqrt(query.size(3)));
  Array scores = product(query, key.swap(2, 3)) * scale;
  if (mask)
    scores = info(mask->element()).isBool() ? scores.like(-INFINITY).unless(*mask, scores)
                                            : scores + *mask;
  scores = hidden ? scores.unless(*hidden, -INFINITY) : scores;
  Array largest = scores.reduce(Maximum, 3);
  largest = sink ? largest.apply(Maximum, *sink) : largest;
  // As in PyTorch, a query that may see no key gives zeros.
  largest = largest.unless(largest.apply(Eq, -INFINITY), 0);
  Array weights = (scores - largest).apply(Exp), total = weights.reduce(Add, 3);
  total = sink ? total + (*sink - largest).apply(Exp) : total;
  return product(weights, value.ofRank(4)) / total.apply(Maximum, 1);
}

Results attention(S s) {
  // How far each key lies after each query.
  Array ahead = s[1].ofRank(4).swap(2, 3).positions(3) - s[0].ofRank(4).positions(2);
  bool isCausal = s.integer("is_causal", 1);
  Optional hidden = isCausal ? Optional(ahead > 0) : std::nullopt;
  if (int64_t window = s.integer("sliding_window_size", 0))
    hidden = isCausal ? *hidden | (ahead < 1 - window) : ahead.apply(Abs) > int64_t(window / 2);
  return attend(s, s[0], s[1], s[2], s.optional(3), hidden, s.optional(4));
}

/// The query is [1, batch, heads, size], and so is the result.
Array decode(S s, const Array &key, const Array &value, Optional mask, const Optional &position,
             Optional sink) {
  Array query = s[0].permute({1, 2, 0, 3});
  Optional hidden;
  bool isCausal = s.integer("is_causal", 1);
  int64_t window = s.integer("sliding_window_size", 0);
  if (isCausal || window) {
    need(position.has_value(), "each sequence's position");
    Array ahead = key.ofRank(4).swap(2, 3).positions(3) - position->indices().along(query, 0);
    Array isFuture = ahead > 0, isBehindWindow = ahead < 1 - window;
    hidden = !window ? isFuture : isCausal ? isFuture | isBehindWindow : isBehindWindow;
  }
  mask = mask ? Optional(mask->ofRank(4).swap(1, 2)) : mask;
  sink = sink ? Optional(sink->slice(1, 0, 1).along(query, 1)) : sink;
  return attend(s, query, key, value, mask, hidden, sink).permute({2, 0, 1, 3});
}

/// Each sequence's blocks of a cache of [blocks, heads, tokens, size], end to end.
Array unpaged(const Array &cache, const Array &table) {
  Array blocks = cache.ofRank(4).take(0, table.ofRank(2)).swap(1, 2);
  return blocks.reshape(
      {table.size(0), cache.size(1), table.size(1) * cache.size(2), cache.size(3)});
}

Results chunkedAttention(S s) {
  Array key = unpaged(s[1], s[3]);
  Array hidden =
      key.swap(2, 3).positions(3) > s[0].ofRank(4).positions(2) + s[4].indices().reshape({});
  return attend(s, s[0], key, unpaged(s[2], s[3]), {}, hidden, {});
}

Results splitHeads(S s) {
  int64_t heads = s.integer("num_heads"), shared = s.integer("num_kv_heads", heads);
  Array all = s[0].ofRank(3);
  if (s.optional(1)) {
    need(s[1].ofRank(3).shape().drop_back() == all.shape().drop_back(), "inputs of one length");
    all = {s.b, s.b.concat({all, s[1].to(all.element())}, 2)};
  }
  need(0 < shared && shared <= heads && heads <= all.size(2), "heads");
  all = all.split(2, {heads + 2 * shared, all.size(2) / (heads + 2 * shared)}).swap(1, 2);
  Array key = all.slice(1, heads, heads + shared);
  return {all.slice(1, 0, heads), s.integer("transpose_key") ? key.swap(2, 3) : key,
          all.slice(1, heads + shared, all.size(1))};
}

/// The update is [1, heads, batch, size], and there is one position for all or one for each.
Results updateCache(S s) {
  need(s.integer("batch_offset") == 0, "a `batch_offset` of 0");
  Array rows = s[1].ofRank(4);
  rows = rows.size(0) == 1 ? rows.swap(0, 2) : rows;
  if (sizeOf(s[2]) == 1)
    return s[0].ofRank(4).scatter(s[2].reshape({}), 2, rows);
  return s[0].ofRank(4).scatter({s[2].positions(0), s[2]}, {0, 2},
                                rows.split(0, {rows.size(0), 1}));
}

/// The update is [1, batch, heads, size], with its heads perhaps padded. Position -1 is skipped.
Results updatePagedCache(S s) {
  Array cache = s[0].ofRank(4), at = s[2].ofRank(1).indices(), block = at.positions(0);
  Array rows = s[1].ofRank(4)
                   .slice(2, 0, cache.size(1))
                   .reshape({at.size(0), 1, cache.size(1), 1, cache.size(3)});
  if (s.optional(3)) {
    block = s[3].ofRank(2).reshape(sizeOf(s[3])).take(0, block * s[3].size(1) + at / cache.size(2));
    at = at.unless(at > 0, at.apply(Remainder, cache.size(2)));
  } else if (s.integer("share_cache", 0)) {
    block = block.like(0);
  }
  return cache.scatter({block, at}, {0, 2}, rows);
}

Results fillPagedCache(S s) {
  Array cache = s[0].ofRank(4), tokens = s[1].ofRank(4).split(0, {}).swap(0, 1);
  Array row = s[2].ofRank(2).take(0, s.optional(3) ? s[3].reshape({}) : s[2].like(0));
  Array at = tokens.positions(0).reshape(tokens.size(0));
  return cache.scatter({row.take(0, at / cache.size(2)), at.apply(Remainder, cache.size(2))},
                       {0, 2},
                       tokens.reshape({tokens.size(0), 1, tokens.size(1), 1, tokens.size(2)}));
}

Results fillCache(S s) {
  int64_t offset = s.integer("batch_offset");
  need(0 <= offset && offset <= s[0].size(0) - s[1].size(0), "a `batch_offset` within the cache");
  return s[0].scatter(Array(s.b, s.b.scalar(s.b.builder.getI64Type(), offset)), int64_t{0},
                      s[1].ofRank(s[0].rank()));
}

} // namespace

Rules attentionRules() {
  return {
      {"scaled_dot_product_attention", attention},
      {"scaled_dot_product_attention_decode",
       IS(decode(s, s[1], s[2], s.optional(3), s.optional(4), s.optional(5)))},
      {"paged_scaled_dot_product_attention_decode",
       IS(decode(s, unpaged(s[1], s[3]), unpaged(s[2], s[3]), s.optional(5), s.optional(6),
                 s.optional(7)))},
      {"chunked_scaled_dot_product_attention", chunkedAttention},
      {"split_query_key_value_and_split_heads", splitHeads},
      {"concatenate_heads", IS(s[0].ofRank(4).swap(1, 2).reshape(
                                {s[0].size(0), s[0].size(2), s[0].size(1) * s[0].size(3)}))},
      {"fill_cache", fillCache},
      {"update_cache", updateCache},
      {"paged_update_cache", updatePagedCache},
      {"paged_fill_cache", fillPagedCache},
  };
}

} // namespace tenon::ttmlir
