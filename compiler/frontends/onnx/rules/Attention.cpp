// ONNX's own `Attention`, and rotary embeddings.
#include "compiler/frontends/onnx/rules/Attention.h"

using namespace mlir;
using namespace tenon::ttir;

namespace tenon::onnx {
namespace {

/// A mask that is too short hides the keys after it.
Tensor maskOf(const Node &node, Size keys) {
  Tensor mask = node.optionalInput(3);
  if (!mask || mask.rank() == 0 || node.opset() < 24 || mask.size(-1) == keys)
    return mask;
  need(mask.size(-1) <= keys, "a mask for at most ", keys, " keys, not for ", mask.size(-1));
  Tensor hiding = scalarLike(mask, isFloat(mask) ? -INFINITY : 0);
  return padDim(mask, -1, 0, keys - mask.size(-1), hiding);
}

/// The scores at the step that the node asks for.
Tensor scoresOf(const Node &node, AttentionArguments arguments, Tensor logSumExp) {
  enum : uint8_t { Product, Capped, Masked, Weights };
  int64_t step = node.integer("qk_matmul_output_mode", Product);
  need(step >= Product && step <= Weights, "a `qk_matmul_output_mode` from 0 to 3");
  if (step < Capped)
    arguments.softCap.reset();
  if (step < Masked)
    arguments.mask = arguments.hidden = {};
  return step == Weights ? exp(maskedScores(arguments) - logSumExp) : maskedScores(arguments);
}

Results standardAttention(const Node &node) {
  Converter &b = node.b;
  // The softmax is in f32 or wider anyway.
  bool isDouble = isa_and_present<Float64Type>(node.type("softmax_precision"));
  bool isMerged = node.input(0).rank() == 3;
  auto byHead = [&](size_t input, Node::Name heads) {
    node.ignore(heads);
    return isMerged ? splitHeads(node.input(input), node.positive(heads))
                    : node.input(input).expectRank(4);
  };
  Tensor query = byHead(0, "q_num_heads"), fresh = byHead(1, "kv_num_heads");
  Tensor key = afterPast(node, 4, fresh), value = afterPast(node, 5, byHead(2, "kv_num_heads"));
  auto wide = [&](Tensor x) { return isDouble ? x.to(b.builder.getF64Type()) : x; };
  AttentionArguments arguments = attentionOf(node, wide(query), wide(key), wide(value));
  if (Tensor mask = maskOf(node, key.size(2)))
    arguments.mask = info(mask.element()).isBool() ? mask : mask.to(arguments.query.element());

  Tensor keys = keyPositions(key).toIndex(), before = b.number(key.size(2) - fresh.size(2));
  if (node.optionalInput(6)) {
    Tensor lengths = node.input(6).toIndex().along(key, 0);
    hide(arguments, keys >= lengths);
    before = lengths - b.number(query.size(2));
  }
  Tensor ahead = keys - (query.indicesAlong(2).toIndex() + before);
  if (node.flag("is_causal"))
    hide(arguments, ahead > 0);
  if (int64_t left = node.integer("left_window_size", -1); left >= 0)
    hide(arguments, -ahead > b.number(left));
  if (int64_t right = node.integer("right_window_size", -1); right >= 0)
    hide(arguments, ahead > b.number(right));

  auto [values, logSumExp] = attentionAndLogSumExp(arguments);
  need(values.shape().drop_back() == query.shape().drop_back(),
       "a mask that broadcasts to the scores");
  Type element = query.element();
  return {(isMerged ? mergeHeads(values) : values).to(element), key, value,
          scoresOf(node, arguments, logSumExp).to(element)};
}

/// `x` has its heads merged or not, and the result likewise.
Tensor rotateHeads(const Node &node, Tensor x, Tensor cosines, Tensor sines) {
  Size pairs = cosines.size(-1);
  int64_t turned = node.integer("rotary_embedding_dim", 0), heads = node.integer("num_heads", 0);
  need(turned == 0 || pairs * 2 == turned, "a cosine for each pair of `rotary_embedding_dim`");
  need(pairs != 0, "cosines");
  bool pairsNeighbours = node.flag("interleaved");
  if (x.rank() == 4)
    return rotate(x, cosines, sines, pairsNeighbours);
  heads = heads == 0 ? (x.size(-1) / (pairs * 2)).staticValue() : node.positive("num_heads");
  need(heads > 0, "heads");
  return mergeHeads(rotate(splitHeads(x, heads), cosines, sines, pairsNeighbours));
}

Results standardRotary(const Node &node) {
  Tensor positions = node.optionalInput(3);
  auto angles = [&](size_t input) {
    return positions ? atPositions(node.b, node.input(input), positions) : node.input(input);
  };
  return rotateHeads(node, node.input(0), angles(1), angles(2));
}

Results runtimeRotary(const Node &node) {
  node.expect("is_packed_batching", 0);
  need(node.real("scale", 1) == 1, "a `scale` of 1");
  Tensor x = node.input(0), positions = node.input(1).toIndex();
  // One number is the position of the first token.
  if (sizeOf(positions) == 1)
    positions = positions.reshape({1, 1}) + node.b.upTo(x.size(-2));
  return rotateHeads(node, x, atPositions(node.b, node.input(2), positions),
                     atPositions(node.b, node.input(3), positions));
}

} // namespace

AttentionArguments attentionOf(const Node &node, Tensor query, Tensor key, Tensor value) {
  need(isFloat(query) && key.element() == query.element() && isFloat(value), "floats of one type");
  need(demandEqual(key.shape().drop_back(), value.shape().drop_back()) &&
           demandEqual(key.size(0), query.size(0)),
       "keys and values for each of the batch, not ", key.shape(), " and ", value.shape());
  AttentionArguments arguments{.query = query, .key = key, .value = value};
  if (double scale = node.real("scale", 0); scale != 0)
    arguments.scale = scale;
  if (double cap = node.real("softcap", 0); cap > 0)
    arguments.softCap = cap;
  return arguments;
}

void hide(AttentionArguments &arguments, Tensor hidden) {
  arguments.hidden = arguments.hidden ? arguments.hidden | hidden : hidden;
}

Tensor afterPast(const Node &node, size_t past, Tensor fresh) {
  return node.optionalInput(past) ? concatenate({node.input(past), fresh}, 2) : fresh;
}

Tensor rotate(Tensor x, Tensor cosines, Tensor sines, bool pairsNeighbours) {
  Size pairs = cosines.expectRank(3).size(2);
  need(pairs * 2 <= x.size(3), "at most one cosine for each pair");
  Tensor wide = floatsOf(x);
  cosines = cosines.to(wide.element()).unsqueeze(1);
  sines = sines.to(wide.element()).expectRank(3).unsqueeze(1);
  Tensor first = pairsNeighbours ? wide.slice(3, 0, pairs * 2, 2) : wide.slice(3, 0, pairs);
  Tensor second =
      pairsNeighbours ? wide.slice(3, 1, pairs * 2, 2) : wide.slice(3, pairs, pairs * 2);
  Tensors halves{first * cosines - second * sines, first * sines + second * cosines};
  Tensor turned = pairsNeighbours ? stack(halves, -1).flatten(3) : concatenate(halves, 3);
  return concatenate({turned.to(x.element()), x.slice(3, pairs * 2, x.size(3))}, 3);
}

Tensor atPositions(Converter &b, Tensor table, Tensor positions) {
  return table.expectRank(2).take(0, checkedIndices(b, positions.expectRank(2), table.size(0)));
}

Rules attentionRules() {
  return {
      {"Attention", standardAttention},
      {"RotaryEmbedding", standardRotary},
      {"ms.RotaryEmbedding", runtimeRotary},
  };
}

} // namespace tenon::onnx
