// Products of matrices. All sum 16-bit floats in f32.
#include "compiler/frontends/onnx/rules/Activations.h"
#include "compiler/frontends/onnx/rules/Einsum.h"
#include "compiler/frontends/onnx/rules/Integers.h"
#include "compiler/ttir/build/Experts.h"
#include "compiler/ttir/build/Matrices.h"
#include "compiler/ttir/build/Order.h"

using namespace mlir;
using namespace tenon::ttir;

namespace tenon::onnx {
namespace {

Tensor transposedIf(bool transposes, Tensor x) {
  return transposes && x.rank() >= 2 ? x.transpose(-1, -2) : x;
}

/// In `element`. Dequantized bytes are multiplied as integers, which leaves only the scales to
/// round.
Tensor product(Converter &b, Tensor lhs, Tensor rhs, bool transposesRhs, Type element) {
  need(lhs.element() == rhs.element(), "factors of one type, not ", lhs.element(), " and ",
       rhs.element());
  std::optional<Quantized> rows = bytesBehind(b, lhs);
  std::optional<Quantized> columns = bytesBehind(b, rhs, transposesRhs ? -2 : -1);
  if (!rows || !columns || !cannotOverflow(lhs.size(-1))) {
    // Only bf16 has products of its own.
    if (lhs.element().isF16())
      return matmul(widen(lhs), transposedIf(transposesRhs, widen(rhs)), b.builder.getF32Type())
          .to(element);
    return matmul(lhs, transposedIf(transposesRhs, rhs), element);
  }
  for (Tensor *part : {&columns->codes, &columns->scale, &columns->zero})
    *part = transposedIf(transposesRhs, *part);
  Tensor scale = rows->scale.atLeastF32() * columns->scale.atLeastF32();
  return (integerMatmul(b, *rows, *columns).to(scale.element()) * scale).to(element);
}

Results matrixProduct(const Node &node) {
  Tensor lhs = node.input(0);
  return product(node.b, lhs, node.input(1), /*transposesRhs=*/false, lhs.element());
}

Tensor scaled(Tensor x, double factor) {
  if (factor == 1)
    return x;
  return isFloat(x) ? x * factor
                    : (x.to(x.builder().builder.getF64Type()) * factor).to(x.element());
}

Results generalProduct(const Node &node) {
  Tensor lhs = transposedIf(node.flag("transA"), node.input(0)), rhs = node.input(1).expectRank(2);
  Tensor sums = product(node.b, lhs, rhs, node.flag("transB"), widen(lhs).element());
  sums = scaled(sums, node.real("alpha", 1));
  // A `beta` of 0 ignores even NaN.
  double beta = node.real("beta", 1);
  if (node.optionalInput(2) && beta != 0)
    sums = sums + scaled(widen(node.input(2)), beta).broadcastTo(sums.shape());
  return sums.to(lhs.element());
}

/// The activation's attributes have a prefix.
Results productAndActivation(const Node &node) {
  SmallVector<double> parameters;
  for (auto [name, fallback] : activationNamed(node.text("activation", "")).parameters)
    parameters.push_back(node.real("activation_" + name.str(), fallback));
  Tensor sums = generalProduct(node).front();
  return applyActivation(node, widen(sums), parameters).to(sums.element());
}

Results fusedProduct(const Node &node) {
  auto operand = [&](size_t input, Node::Name movesBatch, Node::Name transposes) {
    Tensor x = node.input(input);
    return transposedIf(node.flag(transposes), node.flag(movesBatch) ? x.moveDim(0, -2) : x);
  };
  Tensor lhs = operand(0, "transBatchA", "transA"), rhs = operand(1, "transBatchB", "transB");
  Tensor sums = product(node.b, lhs, rhs, /*transposesRhs=*/false, widen(lhs).element());
  return scaled(sums, node.real("alpha", 1)).to(lhs.element());
}

Results einstein(const Node &node) {
  Tensors operands = llvm::map_to_vector(node.inputs(), widen);
  return einsum(node.text("equation", ""), operands).to(node.input(0).element());
}

/// Sorts the pairs of a row and a group by their group, so that each group's rows adjoin.
Results groupedProduct(const Node &node) {
  Converter &b = node.b;
  Tensor rows = node.input(0).expectRank(2), groups = node.input(2).expectRank(2).toIndex();
  Tensor matrices = transposedIf(node.flag("transB"), node.input(1).expectRank(3));
  Size choices = groups.size(1);
  need(demandEqual(groups.size(0), rows.size(0)), "groups for each row");
  Shape shape{rows.size(0), choices, matrices.size(2)};
  Tensor bias = node.optionalInput(3);
  if (shape.product() == 0)
    return b.zeros(shape, rows.element());
  b.check((groups >= 0) & (groups < b.number(matrices.size(0))), "has no group {0}", {groups});

  auto [sorted, order] = sortWithIndices(groups.flatten(), 0, /*descending=*/false);
  Tensor ends = (sorted <= b.upTo(matrices.size(0)).unsqueeze(1)).toIndex().sum(1).squeeze(1);
  Tensor inOrder = take(b, rows, 0, order.toIndex() / b.number(choices));
  Tensor products = productOfRowGroups(inOrder, matrices, ends, widen(rows).element());
  Tensor back = sortWithIndices(order, 0, /*descending=*/false).indices;
  Tensor sums = take(b, products, 0, back).reshape(shape);
  return (bias ? sums + widen(bias).take(0, groups) : sums).to(rows.element());
}

/// The product of the diagonal of an LU factorisation, with a sign for each swap of rows.
Results determinant(const Node &node) {
  Tensor x = node.input(0);
  need(isFloat(x) && demandEqual(x.size(-1), x.size(-2)), "square matrices of floats");
  Tensors parts = linearAlgebra(LinearAlgebraOpType::Lu, x);
  Tensor factors = parts[0], swaps = parts[1];
  Tensor diagonal = where(onDiagonal(factors), factors, 0).sum(-1).squeeze(-1);
  Tensor pivots = where(equal(swaps, swaps.indicesAlong(-1)), diagonal, -diagonal);
  return pivots.reduce(Kind::Multiply, -1).squeeze(-1).to(x.element());
}

} // namespace

Rules productRules() {
  return {
      {"MatMul", matrixProduct},
      {"Gemm", generalProduct},
      {"ms.FusedMatMul", fusedProduct},
      {"ms.FusedGemm", productAndActivation},
      {"Einsum", einstein},
      {"GroupedMatMul", groupedProduct},
      {"Det", determinant},
  };
}

} // namespace tenon::onnx
