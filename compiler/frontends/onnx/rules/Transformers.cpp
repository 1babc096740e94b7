// The attention that ONNX Runtime's optimiser and its model builder write.
#include "compiler/frontends/onnx/rules/Attention.h"
#include "compiler/frontends/onnx/rules/Integers.h"

#include "llvm/Support/SaveAndRestore.h"

using namespace mlir;
using namespace tenon::ttir;

namespace tenon::onnx {
namespace {

/// Where a key is no padding. `mask` has 0 for padding, or is a vector of the rows' ends, which
/// their starts may follow.
Tensor visibleKeys(Converter &b, Tensor mask, Tensor key) {
  Size batch = key.size(0);
  if (mask.rank() == 2)
    return (mask > 0).unsqueeze(1).unsqueeze(1);
  if (mask.rank() != 1)
    return (mask.expectRank(3) > 0).unsqueeze(1);
  Tensor places = keyPositions(key), bounds = mask.to(places.element());
  if (mask.size(0) != batch * 2) {
    llvm::SaveAndRestore assuming(b.symbols.isAssuming, true);
    return places < bounds.along(key, 0);
  }
  return (places < bounds.slice(0, 0, batch).along(key, 0)) &
         (places >= bounds.slice(0, batch, batch * 2).along(key, 0));
}

/// The mask is of padding, and the bias is for the scores. Either may be null. `before` keys are
/// from the past.
Tensor attendWithMasks(const Node &node, AttentionArguments arguments, Tensor mask, Tensor bias,
                       Size before) {
  Tensor query = arguments.query, key = arguments.key;
  double penalty = node.real("mask_filter_value", -10000);
  arguments.mask = bias;
  if (mask) {
    Tensor zero = scalarLike(query.atLeastF32(), 0);
    Tensor penalties = where(visibleKeys(node.b, mask, key), zero, penalty);
    arguments.mask = arguments.mask ? floatsOf(arguments.mask) + penalties : penalties;
  }
  if (node.flag("unidirectional")) {
    // Otherwise ONNX Runtime's mask is no triangle.
    need(demandEqual(key.size(2) - before, query.size(2)), "a new key for each query");
    Tensor places = query.indicesAlong(2);
    hide(arguments, keyPositions(key) > places + sizeLike(places, before));
  }
  return mergeHeads(attention(arguments)).to(query.element());
}

/// `parts` are the queries, keys and values. The node's input `past` has earlier keys and values in
/// one.
Results attendAfterPast(const Node &node, Tensors parts, Tensor mask, Tensor bias, size_t past) {
  node.expect("do_rotary", 0);
  node.expect("past_present_share_buffer", 0);
  for (Tensor &part : parts)
    part = splitHeads(part, node.positive("num_heads"));
  Size before = 0;
  if (Tensor both = node.optionalInput(past)) {
    before = both.expectRank(5).size(3);
    for (int64_t number : {0, 1})
      parts[1 + number] =
          concatenate({both.slice(0, number, number + 1).squeeze(0), parts[1 + number]}, 2);
  }
  Tensor values =
      attendWithMasks(node, attentionOf(node, parts[0], parts[1], parts[2]), mask, bias, before);
  return {values, node.isUsed(1) ? stack({parts[1], parts[2]}, 0) : Tensor()};
}

/// It has the products that give the queries, keys and values.
Results attentionWithWeights(const Node &node) {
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
    parts.push_back(part.to(x.element()));
    begin += width;
  }
  return attendAfterPast(node, parts, node.optionalInput(3), node.optionalInput(5), /*past=*/4);
}

/// The same with one product of bytes.
Results quantizedAttention(const Node &node) {
  enum : uint8_t { Rows, Weights, Bias, RowScale, WeightScale, Mask, RowZero, WeightZero, Past };
  auto factor = [&](size_t codes, size_t zero) {
    Tensor bytes = node.input(codes);
    return Quantized{bytes, Tensor(),
                     node.optionalInput(zero) ? node.input(zero) : scalarLike(bytes, 0)};
  };
  Tensor unit = floatsOf(node.input(RowScale)) * floatsOf(node.input(WeightScale));
  Tensor sums = integerMatmul(node.b, factor(Rows, RowZero), factor(Weights, WeightZero));
  Tensor all =
      (sums.to(unit.element()) * unit + floatsOf(node.input(Bias))).to(node.input(Bias).element());
  Size width = all.size(-1) / 3;
  Tensors parts;
  for (int64_t number : llvm::seq(3))
    parts.push_back(all.slice(-1, width * number, width * (number + 1)));
  return attendAfterPast(node, parts, node.optionalInput(Mask), /*bias=*/{}, Past);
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
  Tensor fresh = byHead(1), key = afterPast(node, 6, fresh);
  Tensor value = afterPast(node, 7, byHead(2));
  Tensor values = attendWithMasks(node, attentionOf(node, query, key, value), node.optionalInput(4),
                                  node.optionalInput(5), key.size(2) - fresh.size(2));
  return {values, key, value};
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
      {"ms.QAttention", quantizedAttention},
      {"ms.MultiHeadAttention", multiHeadAttention},
      {"ms.GroupQueryAttention", groupQueryAttention},
  };
}

} // namespace tenon::onnx
