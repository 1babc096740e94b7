// The attention that ONNX Runtime's optimiser and its model builder write.
#include "compiler/frontends/onnx/rules/Attention.h"

using namespace mlir;
using namespace tenon::ttir;

namespace tenon::onnx {
namespace {

/// Where a key is no padding. `mask` has 0 for padding, or is a vector of the rows' ends, which
/// their starts may follow.
Tensor visibleKeys(Tensor mask, Tensor key) {
  Size batch = key.size(0);
  if (mask.rank() == 2)
    return (mask > 0).unsqueeze(1).unsqueeze(1);
  if (mask.rank() != 1)
    return (mask.expectRank(3) > 0).unsqueeze(1);
  Tensor places = keyPositions(key), bounds = mask.to(places.element());
  if (mask.size(0) != batch * 2)
    return places < bounds.along(key, 0);
  return (places < bounds.slice(0, 0, batch).along(key, 0)) &
         (places >= bounds.slice(0, batch, batch * 2).along(key, 0));
}

/// The node has a mask of padding and a bias for the scores as these inputs.
Tensor attendWithMasks(const Node &node, AttentionArguments arguments, size_t mask, size_t bias) {
  Tensor query = arguments.query, key = arguments.key;
  double penalty = node.real("mask_filter_value", -10000);
  arguments.mask = node.optionalInput(bias);
  if (node.optionalInput(mask)) {
    Tensor zero = scalarLike(query.atLeastF32(), 0);
    Tensor penalties = where(visibleKeys(node.input(mask), key), zero, penalty);
    arguments.mask = arguments.mask ? floatsOf(arguments.mask) + penalties : penalties;
  }
  if (node.flag("unidirectional")) {
    Tensor places = query.indicesAlong(2);
    hide(arguments, keyPositions(key) > places + sizeLike(places, key.size(2) - query.size(2)));
  }
  return mergeHeads(attention(arguments)).to(query.element());
}

/// It has the products that give the queries, keys and values.
Results attentionWithWeights(const Node &node) {
  node.expect("do_rotary", 0);
  node.expect("past_present_share_buffer", 0);
  Tensor x = node.input(0), weights = node.input(1).expectRank(2);
  Shape widths = node.has("qkv_hidden_sizes") ? Shape(node.ints("qkv_hidden_sizes", 3, 1))
                                              : Shape(3, weights.size(1) / 3);
  need(widths[0] + widths[1] + widths[2] == weights.size(1), "weights for three projections");
  Tensors parts;
  Size begin = 0;
  for (Size width : widths) {
    Tensor part = matmul(x, weights.slice(1, begin, begin + width), widen(x).element());
    if (node.optionalInput(2))
      part = part + widen(node.input(2)).slice(0, begin, begin + width);
    parts.push_back(splitHeads(part.to(x.element()), node.positive("num_heads")));
    begin += width;
  }
  if (Tensor past = node.optionalInput(4))
    for (int64_t number : {0, 1})
      parts[1 + number] =
          concatenate({past.slice(0, number, number + 1).squeeze(0), parts[1 + number]}, 2);
  Tensor values = attendWithMasks(node, attentionOf(node, parts[0], parts[1], parts[2]), 3, 5);
  return {values, node.isUsed(1) ? stack({parts[1], parts[2]}, 0) : Tensor()};
}

Results multiHeadAttention(const Node &node) {
  int64_t heads = node.positive("num_heads");
  Size begin = 0;
  auto byHead = [&](size_t input) {
    Tensor x = node.input(input);
    // The keys and values of an encoder come split, and with their bias.
    if (x.rank() == 4 && input > 0)
      return x;
    Size end = begin + x.expectRank(3).size(2);
    if (node.optionalInput(3))
      x = x + node.input(3).slice(0, begin, end);
    begin = end;
    return splitHeads(x, heads);
  };
  Tensor query = byHead(0);
  Tensor key = afterPast(node, 6, byHead(1));
  Tensor value = afterPast(node, 7, byHead(2));
  return {attendWithMasks(node, attentionOf(node, query, key, value), 4, 5), key, value};
}

/// Each row of the batch has its own length. The cache is as long as the longest, or stays as long
/// as it is.
Results groupQueryAttention(const Node &node) {
  enum : uint8_t {
    Query,
    Key,
    Value,
    PastKey,
    PastValue,
    LastPlaces,
    Total,
    Cosines,
    Sines,
    Positions,
    Bias,
    Sink
  };
  Converter &b = node.b;
  node.expect("qk_output", 0);
  node.expect("causal", 1);
  int64_t heads = node.positive("num_heads"), keyHeads = node.positive("kv_num_heads");
  Tensor query, key, value;
  if (node.optionalInput(Key)) {
    query = splitHeads(node.input(Query), heads);
    key = splitHeads(node.input(Key), keyHeads);
    value = splitHeads(node.input(Value), keyHeads);
  } else {
    Tensor all = splitHeads(node.input(Query), heads + 2 * keyHeads);
    query = all.slice(1, 0, heads);
    key = all.slice(1, heads, heads + keyHeads);
    value = all.slice(1, heads + keyHeads, all.size(1));
  }

  Size batch = query.size(0), count = query.size(2), total = b.countIn(node.input(Total));
  Tensor lengths = node.input(LastPlaces).toIndex().reshape({batch, 1}) + 1;
  b.check((lengths > 0) & (lengths <= b.number(total)), "has a row of {0} tokens, but {1} in all",
          {lengths, b.number(total)});
  // The rows of a first prompt may be padded at their ends.
  Tensor before = maximum(lengths - b.number(count), 0);
  Tensor places = before + b.upTo(count);
  bool pairsNeighbours = node.flag("rotary_interleaved");
  Tensor cosines = node.optionalInput(Cosines), sines = node.optionalInput(Sines);
  Tensor positions = node.optionalInput(Positions) ? node.input(Positions) : places;
  if (node.flag("do_rotary")) {
    cosines = atPositions(b, node.input(Cosines), positions);
    sines = atPositions(b, node.input(Sines), positions);
    query = rotate(query, cosines, sines, pairsNeighbours);
    key = rotate(key, cosines, sines, pairsNeighbours);
  }

  auto appended = [&](size_t input, Tensor fresh) {
    Tensor past = node.optionalInput(input) ? node.input(input) : fresh.slice(2, 0, 0);
    need(past.element() == fresh.element() && demandConcatenable({past, fresh}, 2),
         "a cache like its keys");
    past = where(past.indicesAlong(2).toIndex() < before.along(past, 0), past, 0);
    Tensor room = padDim(past, 2, 0, max(total - past.size(2), 0));
    return nonEmpty(b, room, 0)
        .scatter({b.upTo(batch), before.squeeze(1)}, {0, 2}, fresh.unsqueeze(1));
  };
  key = appended(PastKey, key);
  value = appended(PastValue, value);

  AttentionArguments arguments = attentionOf(node, query, key, value);
  Tensor keys = keyPositions(key).toIndex(), ahead = keys - places.reshape({batch, 1, count, 1});
  hide(arguments, (ahead > 0) | (keys >= lengths.along(key, 0)));
  if (int64_t window = node.integer("local_window_size", -1); window >= 0)
    hide(arguments, -ahead >= b.number(window));
  if (Tensor bias = node.optionalInput(Bias))
    arguments.mask = padDim(bias, -1, 0, key.size(2) - bias.size(-1));
  if (node.integer("smooth_softmax", 0) == 1)
    arguments.sink = scalarLike(query, 0);
  if (node.optionalInput(Sink))
    arguments.sink = node.input(Sink).along(query, 1);
  return {mergeHeads(attention(arguments)).to(query.element()), key, value};
}

} // namespace

Rules transformerRules() {
  return {
      {"ms.Attention", attentionWithWeights},
      {"ms.MultiHeadAttention", multiHeadAttention},
      {"ms.GroupQueryAttention", groupQueryAttention},
  };
}

} // namespace tenon::onnx
