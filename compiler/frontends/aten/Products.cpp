// Products of matrices, convolutions and attention. All sum 16-bit floats in f32.
#include "compiler/frontends/aten/Rule.h"
#include "compiler/ttir/build/Attention.h"
#include "compiler/ttir/build/Convolution.h"
#include "compiler/ttir/build/Experts.h"

using namespace mlir;
using namespace tenon::ttir;

namespace tenon::aten {
namespace {

Tensor product(const Call &op, Call::Name left, Call::Name right, Type element) {
  Tensor lhs = op.tensor(left), rhs = op.tensor(right);
  need(lhs.element() == rhs.element(), "factors of one type, not ", lhs.element(), " and ",
       rhs.element());
  Shape shape = rhs.shape();
  need(lhs.rank() == rhs.rank() && lhs.rank() >= 2, "matrices");
  llvm::copy(lhs.shape().drop_back(2), shape.begin());
  shape[rhs.axis(-2)] = lhs.size(-1);
  return matmul(lhs, fit(rhs, shape), element);
}

Results matrixProduct(const Call &op) { return product(op, "self", "mat2", op.element()); }

/// `beta * self + alpha * product`, which is rounded once. A `beta` of 0 ignores even NaN.
Results addProduct(const Call &op) {
  Type wide = computeType(op.element());
  auto scaled = [&](Tensor x, Call::Name factor) {
    return op.constant(factor) == 1 ? x : x * op.as(factor, wide);
  };
  Tensor sums =
      op.has("mat1") ? product(op, "mat1", "mat2", wide) : product(op, "batch1", "batch2", wide);
  sums = scaled(fit(sums, op.shape()), "alpha");
  if (op.constant("beta") == 0)
    return sums;
  Tensor addend = scaled(operand(op, "self"), "beta");
  return sums + (op.constant("beta") ? addend : where(op.as("beta", wide), addend, 0));
}

/// The groups divide the dimension that is summed over, as in the gradient of the matrices above.
Tensor productOfTermGroups(Tensor lhs, Tensor rhs, Tensor ends, Type element) {
  Tensor terms = positions(lhs.builder(), lhs.size(1)), begins = lhs.builder().pad(ends, 1, -1);
  Tensor isInGroup = (terms >= begins.unsqueeze(1)) & (terms < ends.unsqueeze(1));
  return matmul(where(isInGroup.unsqueeze(1), lhs, 0), where(isInGroup.unsqueeze(2), rhs, 0),
                element);
}

/// The products of a mixture of experts.
Results groupedProduct(const Call &op) {
  need(!op.has("bias"), "no bias");
  if (!op.has("offs"))
    return matrixProduct(op);
  Tensor lhs = op.tensor("self"), rhs = op.tensor("mat2");
  Tensor ends = op.tensor("offs").expectRank(1).toIndex();
  if (lhs.rank() == 3)
    return productOfRowGroups(rhs.expectRank(2).transpose(0, 1), lhs.transpose(1, 2), ends,
                              op.element())
        .transpose(0, 1);
  if (rhs.rank() == 3)
    return productOfRowGroups(lhs.expectRank(2), rhs, ends, op.element());
  return productOfTermGroups(lhs.expectRank(2), rhs.expectRank(2), ends, op.element());
}

Results convolution(const Call &op) {
  Tensor input = op.tensor("input"), weight = op.tensor("weight"), bias = op.optionalTensor("bias");
  int64_t rank = input.expectRank(weight.rank()).rank() - 2;
  need(rank > 0 && op.integer("groups") > 0, "spatial dimensions and groups");
  need(input.element() == weight.element() && (!bias || bias.element() == input.element()),
       "tensors of one type");
  Dims padding = op.ints("padding", rank, 0);
  // The sums are not rounded until they have their bias.
  ConvolutionArguments arguments{.input = channelsLast(bias ? widen(input) : input),
                                 .kernel = bias ? widen(weight) : weight,
                                 .strides = op.ints("stride", rank, 1),
                                 .dilations = op.ints("dilation", rank, 1),
                                 .low = padding,
                                 .high = padding,
                                 .gaps = Dims(rank, 0),
                                 .groups = op.integer("groups")};
  Tensor sums = op.flag("transposed")
                    ? convolveTransposed(arguments, op.ints("output_padding", rank, 0))
                    : convolve(arguments);
  return channelsFirst(bias ? sums + widen(bias) : sums);
}

Results flashAttention(const Call &op) {
  need(op.real("dropout_p") == 0, "no dropout");
  Tensor query = op.tensor("query"), key = op.tensor("key");
  AttentionArguments arguments{
      .query = query, .key = key, .value = op.tensor("value"), .roundsWeights = true};
  if (op.has("attn_mask"))
    arguments.mask = align(op.tensor("attn_mask"), join({query.shape().drop_back(), key.size(2)}));
  if (op.flag("is_causal"))
    arguments.hidden = keyPositions(key) > query.indicesAlong(2);
  if (op.has("scale"))
    arguments.scale = op.real("scale");
  auto [values, logSumExp] = attentionAndLogSumExp(arguments);
  return {values, logSumExp};
}

} // namespace

Rules productRules() {
  return {
      {"mm mm.dtype bmm bmm.dtype _int_mm", matrixProduct},
      {"addmm baddbmm", addProduct},
      {"_grouped_mm", groupedProduct},
      {"convolution", convolution},
      {"_scaled_dot_product_flash_attention_for_cpu", flashAttention},
  };
}

} // namespace tenon::aten
