// Attention whose memory is one matrix for each head, which every token decays and adds to.
#include "compiler/frontends/onnx/rules/Common.h"

using namespace mlir;
using namespace tenon::ttir;

namespace tenon::onnx {
namespace {

Results linearAttention(const Node &node) {
  Converter &b = node.b;
  node.ignore("chunk_size");
  StringRef rule = node.choice("update_rule", {"gated_delta", "gated", "delta", "linear"});
  int64_t queryHeads = node.positive("q_num_heads"), keyHeads = node.positive("kv_num_heads");
  int64_t heads = node.integer("v_num_heads", 0) == 0 ? keyHeads : node.positive("v_num_heads");
  int64_t outputHeads = std::max(queryHeads, heads);
  need(heads % keyHeads == 0 && outputHeads % heads == 0 && outputHeads % queryHeads == 0,
       "counts of heads that divide each other");
  // As [batch, heads, steps, size].
  auto split = [&](size_t input, int64_t count) {
    return splitHeads(floatsOf(node.input(input)), count);
  };
  Tensor query = split(0, queryHeads).repeatInterleave(1, outputHeads / queryHeads);
  Tensor key = split(1, keyHeads).repeatInterleave(1, heads / keyHeads), value = split(2, heads);
  Tensor decay = rule.contains("gated") ? exp(split(4, heads)) : Tensor();
  Tensor rate = rule.contains("delta") ? split(5, node.input(5).staticSize(-1)) : Tensor();
  Size batch = query.size(0), steps = query.size(2);
  double scale = node.real("scale", 0) == 0 ? 1 / std::sqrt(key.staticSize(3)) : node.real("scale");

  Type real = query.element();
  Tensor past = node.optionalInput(3);
  Shape memoryShape{batch, heads, key.size(3), value.size(3)};
  Tensors state{(past ? past.to(real) : b.scalar(real, 0)).broadcastTo(memoryShape),
                emptyRows(b, steps, {batch, outputHeads * value.size(3)}, real)};
  if (node.isUsed(2))
    state.push_back(emptyRows(b, steps, memoryShape, real));
  state = repeat(b, b.number(steps), state, [&](Tensor time, Tensors now) {
    auto current = [&](Tensor x) { return take(b, x, 2, time); };
    Tensor &memory = now[0];
    Tensor address = current(key).unsqueeze(3), update = current(value).unsqueeze(2);
    if (decay)
      memory = memory * current(decay).unsqueeze(3);
    if (rate)
      update = (update - (memory * address).sum(2)) * current(rate).unsqueeze(3);
    memory = memory + address * update;
    Tensor queries = current(query).unflatten(1, {heads, outputHeads / heads});
    now[1] = putRow(now[1], time, (matmul(queries, memory, real) * scale).flatten(1));
    if (node.isUsed(2))
      now[2] = putRow(now[2], time, memory);
    return now;
  });

  Type element = node.input(0).element(), stateElement = past ? past.element() : element;
  auto byBatch = [&](Tensor rows) { return b.sliceDim(rows, 0, 0, steps).transpose(0, 1); };
  return {byBatch(state[1]).to(element), state[0].to(stateElement),
          node.isUsed(2) ? byBatch(state[2]).to(stateElement) : Tensor()};
}

} // namespace

Rules linearAttentionRules() { return {{"LinearAttention", linearAttention}}; }

} // namespace tenon::onnx
