// Mixtures of experts. A router picks a few experts for each token, a dispatch sends the tokens to
// the devices that hold those, and a combine brings back each expert's result.
#include "compiler/frontends/ttmlir/Mesh.h"
#include "compiler/ttir/build/Functions.h"
#include "compiler/ttir/build/Normalization.h"
#include "compiler/ttir/build/Order.h"

using namespace mlir;

namespace tenon::ttmlir {
namespace {

/// With one row for each token.
Tensor asRows(Tensor x) { return x.flatten(0, -2); }

Results route(const Source &op) {
  auto [x, weight, bias] = op.operands<3>();
  int64_t k = op.integer("k");
  need(0 < k && k <= weight.expectRank(2).staticSize(1), "a `k` from 1 to the number of experts");
  Tensor logits = matmul(x.expectRank(2), weight, ttir::atLeastF32(x.element())) + bias;
  auto [best, experts] = sortWithIndices(logits, 1, /*descending=*/true);
  return {experts.slice(1, 0, k), softmax(best.slice(1, 0, k), 1)};
}

/// Multiplies by each expert's matrix, and gives zeros where `sparsity` is 0.
Results sparseMatmul(const Source &op) {
  auto [x, matrices, sparsity] = op.operands<3>();
  bool hasExperts = op.integer("is_input_a_sparse", 0);
  need(hasExperts || op.integer("is_input_b_sparse", 1), "a sparse operand");
  x.expectRank(4);
  if (!hasExperts)
    x = x.unsqueeze(2).unsqueeze(2);
  Tensor products = matmul(x, matrices.expectRank(4), op.resultElement());
  return where(sparsity.reshape(ttir::join({products.shape().drop_back(2), {1, 1}})), products, 0);
}

/// The rows of all devices of the cluster, as the result with this number.
Tensor gatherTokens(const Source &op, Tensor x, unsigned result) {
  need(result < op.operation->getNumResults(), "more results");
  return clusterOf(op, /*defaultAxis=*/0)
      .allGather(asRows(x), 0)
      .reshape(shapeOf(op.operation->getResult(result)));
}

/// TT-NN leaves undefined the tokens that a device does not need, so here all get all.
Results dispatch(const Source &op) {
  return {gatherTokens(op, op.operand(0), 0), gatherTokens(op, op.operand(1), 1)};
}

/// Whether this device holds each of `experts`. The first row of `owners` names each one's device.
Tensor isOwnExpert(Tensor experts, Tensor owners) {
  Tensor owner = asRows(owners).slice(0, 0, 1).squeeze(0).take(0, experts.toIndex());
  return equal(owner.toIndex(), ownRank(experts.builder()));
}

Results dispatchWithScores(const Source &op) {
  Tensor tokens = gatherTokens(op, op.operand(0), 0), experts = gatherTokens(op, op.operand(1), 1);
  return {where(isOwnExpert(experts, op.operand(3)).max(-1), tokens, 0), experts,
          gatherTokens(op, op.operand(2), 2)};
}

/// The numbers of this device's `count` experts. `mapping` is [1, 1, experts, devices], of 0 and 1.
Tensor ownExperts(Tensor mapping, Size count) {
  Tensor isOwn = asRows(mapping).take(1, ownRank(mapping.builder())).toBool();
  Tensor flags = isOwn.to(mapping.builder().builder.getI32Type());
  return sortWithIndices(flags, 0, /*descending=*/true).indices.slice(0, 0, count).toIndex();
}

/// Each token's scores for this device's experts, and which of those each block of tokens uses.
Results remap(const Source &op) {
  auto [scores, mapping, chosen] = op.operands<3>();
  need(!op.resultShape().empty(), "a result with experts");
  Tensor own = ownExperts(mapping, op.resultShape().back());
  Tensor isUsed = equal(asRows(chosen).toIndex().unsqueeze(2), own).max(1).squeeze(1);
  Tensor ownScores = where(isUsed, asRows(scores).take(1, own), 0);

  int64_t blockSize = op.integer("reduction_size", 16), tokens = isUsed.staticSize(0);
  need(0 < blockSize && blockSize <= INT32_MAX, "a positive `reduction_size`");
  int64_t blocks = llvm::divideCeilSigned(tokens, blockSize);
  Tensor padded = op.b.pad(isUsed, {0, 0}, {blocks * blockSize - tokens, 0});
  Tensor ofBlocks = padded.unflatten(0, {blocks, blockSize}).max(1);
  return {ownScores.reshape(op.resultShape()), ofBlocks.reshape({1, 1, blocks, own.size(0)})};
}

Value add(const Source &op, Value lhs, Value rhs) { return Tensor(op.b, lhs) + Tensor(op.b, rhs); }

/// Gives each device the results for its own tokens, as [choices, tokens, size]. `outputs` is
/// [own experts, all tokens, size]. `expert` and `isOwn` are [all tokens, choices].
Tensor returnResults(const Source &op, Tensor outputs, Tensor expert, Tensor isOwn) {
  need(outputs.size(1) == expert.size(0), "a result of each expert for each token");
  Tensor rows = expert * outputs.staticSize(1) + expert.indicesAlong(0).toIndex();
  Tensor own = where(isOwn.unsqueeze(2), asRows(outputs).take(0, rows), 0).transpose(0, 1);
  ttir::Collectives cluster = clusterOf(op, /*defaultAxis=*/0);
  need(own.staticSize(1) % cluster.size() == 0, "as many tokens from each device");
  return cluster.reduceScatter(own, 1, std::bind_front(add, std::cref(op)));
}

Results combine(const Source &op) {
  auto [outputs, chosen, mapping] = op.operands<3>();
  Tensor own = ownExperts(mapping, outputs.expectRank(4).size(0));
  Tensor matches = equal(asRows(chosen).toIndex().unsqueeze(2), own);
  Tensor expert = firstExtreme(Kind::Maximum, matches.to(own.element()), {2}).squeeze(2).toIndex();
  Tensor results = returnResults(op, outputs.flatten(1, 2), expert, matches.max(2).squeeze(2));
  return results.reshape(op.resultShape());
}

/// The custom call also sums over the other axis of the mesh, whose devices hold other experts.
Results combineOnMesh(const Source &op) {
  Tensor results = combine(op).front();
  int64_t clusterSize = op.integer("num_devices", 1);
  if (clusterSize <= 1 || op.operand(2).staticSize(-1) <= clusterSize)
    return results;
  ttir::Collectives others = devicesAlong(op, {op.integer("cluster_axis", 0) == 0});
  return others.allReduce(results, std::bind_front(add, std::cref(op)));
}

/// The gate of gpt-oss, with its constants.
Tensor swiglu(Tensor gate, Tensor up) {
  constexpr double limit = 7, slope = 1.702;
  gate = minimum(gate, limit);
  return (clip(up, -limit, limit) + 1) * gate * sigmoid(gate * slope);
}

/// Runs this device's experts on the dispatched tokens, and combines. Weights begin with a layer.
Results computeExperts(const Source &op) {
  auto [tokens, chosen, scores, owners] = op.operands<4>();
  int64_t layer = op.integer("layer_id");
  auto project = [&](Tensor x, unsigned number) {
    Tensor matrices = op.operand(4 + number).expectRank(4), bias = op.optionalOperand(7 + number);
    need(0 <= layer && layer < matrices.staticSize(0), "weights for its `layer_id`");
    auto ofLayer = [&](Tensor all) { return all.slice(0, layer, layer + 1).squeeze(0); };
    Tensor sums = matmul(x, ofLayer(matrices), ttir::atLeastF32(x.element()));
    return bias ? sums + ofLayer(bias).reshape({sums.size(0), 1, sums.size(2)}) : sums;
  };
  Tensor gate = project(asRows(tokens), 0), up = project(asRows(tokens), 1);
  StringRef activation = op.choice("activation_function", {"silu", "swiglu", "gelu"});
  Tensor hidden = activation == "swiglu" ? swiglu(gate, up)
                  : activation == "gelu" ? geluByTanh(gate) * up
                                         : gate * sigmoid(gate) * up;
  Tensor outputs = project(hidden, 2), experts = asRows(chosen).toIndex();
  Tensor ownNumber = fmod(experts, outputs.staticSize(0));
  return returnResults(op, outputs, ownNumber, isOwnExpert(experts, owners))
      .reshape(op.resultShape());
}

} // namespace

Rules expertRules() {
  return {
      {"topk_router_gpt", route},
      {"sparse_matmul", sparseMatmul},
      {"all_to_all_dispatch", dispatch},
      {"all_to_all_dispatch_metadata", dispatchWithScores},
      {"moe_expert_token_remap", remap},
      {"all_to_all_combine", combine},
      {"all_to_all_combine_on_mesh", combineOnMesh},
      {"moe_compute", computeExperts},
  };
}

} // namespace tenon::ttmlir
