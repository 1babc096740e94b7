// The decomposition of each composite op.
#include "compiler/ttir/build/Pooling.h"

using namespace mlir;

namespace tenon::ttir {
namespace {

// These take patches, which are [N, OH, OW, KH, KW, C], and an OIHW weight.

/// With one input channel to a group there is no product of matrices: channels go in the lanes.
Tensor depthwise(Tensor patches, Tensor weight) {
  Builder &b = patches.builder();
  Type element = weight.element();
  int64_t multiplier = weight.staticSize(0) / patches.staticSize(-1);
  if (multiplier > 1 && patches.size(-1) != 1)
    patches = patches.repeatInterleave(-1, multiplier);
  Tensor taps = weight.permute({2, 3, 1, 0}).squeeze(2);
  Tensor products =
      info(element).isFloat() ? patches.atLeastF32() * taps.atLeastF32() : patches * taps;
  return b.reduce(Kind::Add, products, {3, 4}).to(element);
}

/// [G, N*OH*OW, KH*KW*Cin] times [G, KH*KW*Cin, Cout], with the channels of each group.
Tensor groupedProduct(Tensor patches, Tensor weight, int64_t groups) {
  Builder &b = patches.builder();
  Shape shape = patches.shape();
  Size pixels = shape[0] * shape[1] * shape[2], taps = shape[3] * shape[4];
  Size outputs = weight.size(0) / groups, inputs = weight.size(1);
  if (groups > 1)
    patches = patches.unflatten(-1, {groups, inputs}).permute({5, 0, 1, 2, 3, 4, 6});
  weight = weight.reshape({groups, outputs, inputs, taps}).permute({0, 3, 2, 1});
  Tensor lhs = patches.reshape({groups, pixels, taps * inputs});
  Tensor rhs = weight.reshape({groups, taps * inputs, outputs});
  Tensor product = b.batchMatmul(lhs, rhs, weight.element());
  if (groups > 1)
    product = product.permute({1, 0, 2});
  return product.reshape(join({shape.take_front(3), groups * outputs}));
}

} // namespace

Value Conv2dOp::decompose(Builder &b) {
  Tensor windows = patches({b, getInput()}, windowOf(*this)), weight(b, getWeight());
  Tensor sums = weight.size(1) == 1 ? depthwise(windows, weight)
                                    : groupedProduct(windows, weight, getGroups());
  return getBias() ? sums + Tensor(b, getBias()) : sums;
}

Value MaxPool2dOp::decompose(Builder &b) { return maxOfPatches({b, getInput()}, windowOf(*this)); }

Value ConvertOp::decompose(Builder &b) {
  Tensor x(b, getInput());
  Type to = elementOf(getResult());
  if (!to.isInteger() || info(to).isBool())
    return x.to(to);
  if (x.element().isInteger())
    return getOverflow() == "saturate" ? x.saturateTo(to) : x.to(to);
  if (getRounding() == "nearest_even")
    return roundEven(x).to(to);
  x = x.atLeastF32();
  Tensor half = where(x < 0, -0.5, scalarLike(x, 0.5));
  return (x + half).to(to);
}

Value EmbeddingOp::decompose(Builder &b) {
  Tensor rows = b.gatherSlices(getWeight(), getInput(), {0}, {1, shapeOf(getWeight())[1]});
  return rows.reshape(shapeOf(getResult()));
}

} // namespace tenon::ttir
