// The norms, and those that ONNX Runtime's optimiser fuses with the steps before them. All compute
// in f32 or wider.
#include "compiler/ttir/build/Normalization.h"
#include "compiler/frontends/onnx/rules/Common.h"
#include "compiler/ttir/build/Pooling.h"

using namespace mlir;
using namespace tenon::ttir;

namespace tenon::onnx {
namespace {

double epsilonOf(const Node &node, double fallback = 1e-5) {
  node.ignore("stash_type");
  return node.real("epsilon", fallback);
}

/// A weight or a bias in the type that `x` is computed in. It may be absent.
Tensor parameter(const Node &node, size_t input, Tensor x) {
  Tensor given = node.optionalInput(input);
  return given ? given.to(x.element()) : given;
}

struct Statistics {
  Tensor mean, inverseDeviation;
};

Statistics statisticsOf(Tensor x, Ints dims, double epsilon, bool isCentered) {
  auto [mean, variance] = moments(x, dims);
  return {mean, rsqrt((isCentered ? variance : (x * x).mean(dims)) + epsilon)};
}

template <bool isCentered>
Results layer(const Node &node) {
  Tensor x = floatsOf(node.input(0));
  Dims dims = dimsFrom(x, x.axis(node.integer("axis", -1)));
  NormArguments arguments{.input = x,
                          .weight = node.input(1).to(x.element()),
                          .bias = parameter(node, 2, x),
                          .dims = dims,
                          .epsilon = epsilonOf(node)};
  Tensor y = isCentered ? layerNorm(arguments) : rmsNorm(arguments);
  need(y.shape() == x.shape(), "a scale that broadcasts to ", x.shape());
  auto [mean, inverseDeviation] = statisticsOf(x, dims, arguments.epsilon, isCentered);
  Type stash = node.type("stash_type") ? node.type("stash_type") : node.b.builder.getF32Type();
  if (!isCentered)
    return {y.to(node.input(1).element()), inverseDeviation.to(stash)};
  return {y.to(node.input(0).element()), mean.to(stash), inverseDeviation.to(stash)};
}

template <bool isCentered>
Results skipLayer(const Node &node) {
  Type element = node.input(0).element();
  Tensor x = floatsOf(node.input(0));
  x = x + node.input(1).to(x.element());
  if (Tensor bias = parameter(node, isCentered ? 4 : 3, x))
    x = x + bias;
  int64_t last = x.axis(-1);
  NormArguments arguments{.input = x,
                          .weight = node.input(2).to(x.element()),
                          .bias = isCentered ? parameter(node, 3, x) : Tensor(),
                          .dims = last,
                          .epsilon = epsilonOf(node, 1e-12)};
  auto [mean, inverseDeviation] = statisticsOf(x, last, arguments.epsilon, isCentered);
  Tensor y = isCentered ? layerNorm(arguments) : rmsNorm(arguments);
  return {y.to(element), mean, inverseDeviation, x.to(element)};
}

/// BERT's embeddings, and how many tokens of each row are not padding.
Results embedLayer(const Node &node) {
  Converter &b = node.b;
  node.ignore("mask_index_type");
  Tensor tokens = node.input(0).expectRank(2);
  auto lookUp = [&](size_t table, Tensor rows) {
    Tensor weights = node.input(table).expectRank(2);
    return floatsOf(weights.take(0, checkedIndices(b, rows, weights.size(0))));
  };
  Tensor positions = node.optionalInput(8) ? node.input(8) : tokens.indicesAlong(1);
  Tensor x = lookUp(2, tokens) + lookUp(3, positions);
  if (node.optionalInput(1))
    x = x + lookUp(4, node.input(1));
  int64_t last = 2;
  Tensor y = layerNorm({.input = x,
                        .weight = parameter(node, 5, x),
                        .bias = parameter(node, 6, x),
                        .dims = last,
                        .epsilon = epsilonOf(node, 1e-12)});
  Tensor lengths = node.optionalInput(7) ? equal(node.input(7), 1).to(b.i32()).sum(1).squeeze(1)
                                         : b.zeros(tokens.size(0), b.i32());
  Type element = node.input(2).element();
  return {y.to(element), lengths, x.to(element)};
}

Results batch(const Node &node) {
  node.expect("spatial", 1);
  Tensor x = floatsOf(node.input(0));
  auto given = [&](size_t input) { return node.input(input).to(x.element()); };
  double momentum = node.real("momentum", 0.9);
  bool isTraining = node.opset() < 14 ? node.outputCount() > 1 : node.flag("training_mode");
  Moments running{given(3), given(4)};
  Moments own = isTraining ? moments(x, otherDims(x.rank(), x.axis(1))) : running;
  Tensor y = batchNorm({.input = x,
                        .weight = given(1),
                        .bias = given(2),
                        .statistics = own,
                        .channelDim = 1,
                        .epsilon = epsilonOf(node)});
  auto updated = [&](Tensor old, Tensor now) {
    return (old * momentum + now.reshape(old.shape()) * (1 - momentum)).to(node.input(3).element());
  };
  return {y.to(node.input(0).element()), updated(running.mean, own.mean),
          updated(running.variance, own.variance)};
}

Tensor normalizeGroups(const Node &node, Tensor x, int64_t channelDim, int64_t groups) {
  // In opset 18, there is one weight for each group.
  auto perChannel = [&](size_t input) {
    Tensor given = node.input(input).to(x.element());
    bool isPerGroup = sizeOf(given) == groups && node.opset() >= 18 && node.opset() < 21;
    return isPerGroup ? given.repeatInterleave(0, x.size(channelDim) / groups) : given;
  };
  return groupNorm({.input = x,
                    .weight = perChannel(1),
                    .bias = perChannel(2),
                    .channelDim = channelDim,
                    .groups = groups,
                    .epsilon = epsilonOf(node)});
}

Results group(const Node &node) {
  Tensor x = node.input(0);
  return normalizeGroups(node, floatsOf(x), 1, node.positive("num_groups")).to(x.element());
}

Results groupWithSwish(const Node &node) {
  Tensor x = node.input(0);
  int64_t channelDim = node.flag("channels_last", true) ? -1 : 1;
  Tensor y = normalizeGroups(node, floatsOf(x), channelDim, node.positive("groups"));
  return (node.flag("activation") ? y * sigmoid(y) : y).to(x.element());
}

Results instance(const Node &node) {
  Tensor x = floatsOf(node.input(0));
  return layerNorm({.input = x,
                    .weight = node.input(1).to(x.element()).along(x, 1),
                    .bias = node.input(2).to(x.element()).along(x, 1),
                    .dims = dimsFrom(x, 2),
                    .epsilon = epsilonOf(node)})
      .to(node.input(0).element());
}

Results meanAndVariance(const Node &node) {
  Tensor x = floatsOf(node.input(0));
  Dims dims = node.has("axes") ? node.ints("axes") : Dims{0, 2, 3};
  auto [mean, variance] = moments(x, dims.empty() ? dimsFrom(x, 0) : dims);
  return ((x - mean) / (sqrt(variance) + node.real("epsilon", 1e-9))).to(node.input(0).element());
}

Results unitNorm(const Node &node) {
  Tensor x = floatsOf(node.input(0));
  int64_t dim = node.integer("axis", -1), order = node.integer("p", 2);
  need(order == 1 || order == 2, "a `p` of 1 or 2");
  Tensor norm = order == 1 ? abs(x).sum(dim) : sqrt((x * x).sum(dim));
  return where(equal(norm, 0), 0, x / norm).to(node.input(0).element());
}

/// Each element by the squares of its neighbours among the channels.
Results localResponse(const Node &node) {
  Tensor x = channelsLast(floatsOf(node.input(0)));
  int64_t size = node.positive("size");
  Tensor rows = (x * x).reshape({x.shape().drop_back().product(), x.size(-1), 1});
  SlidingWindow window{
      .kernel = {size}, .stride = {1}, .dilation = {1}, .padding = {(size - 1) / 2, size / 2}};
  Tensor sums = sumPool({.input = rows, .window = window}).reshape(x.shape());
  Tensor base = sums * (node.real("alpha", 1e-4) / double(size)) + node.real("bias", 1);
  return channelsFirst(x / pow(base, node.real("beta", 0.75))).to(node.input(0).element());
}

} // namespace

Rules normalizationRules() {
  return {
      {"LayerNormalization", layer</*isCentered=*/true>},
      // ONNX Runtime has put the second among ONNX's own ops.
      {"RMSNormalization SimplifiedLayerNormalization", layer</*isCentered=*/false>},
      {"ms.SkipLayerNormalization", skipLayer</*isCentered=*/true>},
      {"ms.SkipSimplifiedLayerNormalization", skipLayer</*isCentered=*/false>},
      {"ms.EmbedLayerNormalization", embedLayer},
      {"BatchNormalization", batch},
      {"GroupNormalization", group},
      {"ms.GroupNorm", groupWithSwish},
      {"InstanceNormalization", instance},
      {"MeanVarianceNormalization", meanAndVariance},
      {"LpNormalization", unitNorm},
      {"LRN", localResponse},
  };
}

} // namespace tenon::onnx
