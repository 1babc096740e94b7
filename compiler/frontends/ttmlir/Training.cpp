// The ops of tt-train: an optimiser's step, and attention with its gradient.
#include "compiler/frontends/ttmlir/Rule.h"
#include "compiler/ttir/build/Attention.h"

#include <cmath>

namespace tenon::ttmlir {
namespace {

/// Gives the parameter and its moments. With a fifth operand it is AMSGrad.
Results adamW(const Source &op) {
  need(!op.integer("stochastic_rounding", 0), "`stochastic_rounding` to be false");
  auto [parameter, gradient, mean, meanSquare] = op.operands<4>();
  gradient = gradient.atLeastF32();
  auto decay = [](Tensor old, Tensor next, double beta) {
    return old.atLeastF32() * beta + next * (1 - beta);
  };
  mean = decay(mean, gradient, op.number("beta1"));
  meanSquare = decay(meanSquare, gradient * gradient, op.number("beta2"));
  Tensor largest = op.optionalOperand(4);
  if (largest)
    largest = maximum(largest, meanSquare);

  Tensor spread = sqrt((largest ? largest : meanSquare) / (1 - op.number("beta2_pow")));
  Tensor step = mean / (1 - op.number("beta1_pow")) / (spread + op.number("epsilon"));
  parameter = parameter.atLeastF32();
  Results results = {parameter - (step + parameter * op.number("weight_decay")) * op.number("lr"),
                     mean, meanSquare};
  if (largest)
    results.push_back(largest);
  return results;
}

/// `maskTypes` begins with the op's default. A mask is 1 where a query may see a key, and else 0.
ttir::AttentionArguments argumentsOf(const Source &op, unsigned firstOperand, Tensor mask,
                                     llvm::ArrayRef<llvm::StringRef> maskTypes) {
  need(op.number("dropout_probability", 0) == 0, "a `dropout_probability` of 0");
  llvm::StringRef maskType = op.choice("mask_type", maskTypes);
  need((maskType == "arbitrary") == bool(mask), "a mask just if `mask_type` is arbitrary");
  Tensor query = op.operand(firstOperand).expectRank(4), key = op.operand(firstOperand + 1);
  need(key.expectRank(4).size(1) > 0, "keys with heads");
  return {.query = query,
          .key = key,
          .value = op.operand(firstOperand + 2).expectRank(4),
          .mask = mask ? mask.toBool() : mask,
          .hidden = maskType == "causal" ? keyPositions(key) > query.indicesAlong(2) : Tensor()};
}

Results attentionForward(const Source &op) {
  auto [values, logSumExp] = attentionAndLogSumExp(
      argumentsOf(op, 0, op.optionalOperand(3), {"causal", "none", "arbitrary"}));
  if (!op.integer("return_intermediates", 0))
    return values;
  constexpr int64_t tileWidth = 32;
  return {values, logSumExp.tile(3, tileWidth)};
}

Results attentionBackward(const Source &op) {
  ttir::AttentionArguments arguments =
      argumentsOf(op, 2, op.optionalOperand(6), {"arbitrary", "none", "causal"});
  Tensor gradient = op.operand(0).expectRank(4).atLeastF32(), values = op.operand(1);
  Tensor logSumExp = op.operand(5).slice(3, 0, 1);
  Tensor weights = exp(maskedScores(arguments) - logSumExp);

  // The heads that share keys are more rows of one product.
  auto grouped = [&](Tensor x) {
    Size shared = arguments.key.size(1);
    return x.reshape({x.size(0), shared, x.size(1) / shared * x.size(2), x.size(3)});
  };
  auto times = [&](Tensor lhs, Tensor rhs) { return matmul(lhs, rhs, gradient.element()); };
  Tensor ofWeights = times(grouped(gradient), arguments.value.transpose(2, 3));
  Tensor ofScores = grouped(weights) * (ofWeights - grouped((gradient * values).sum(3))) /
                    std::sqrt(arguments.query.staticSize(3));
  return {times(ofScores, arguments.key).reshape(arguments.query.shape()),
          times(ofScores.transpose(2, 3), grouped(arguments.query)),
          times(grouped(weights).transpose(2, 3), grouped(gradient))};
}

} // namespace

Rules trainingRules() {
  return {{"adamw", adamW}, {"sdpa_fw", attentionForward}, {"sdpa_bw", attentionBackward}};
}

} // namespace tenon::ttmlir
