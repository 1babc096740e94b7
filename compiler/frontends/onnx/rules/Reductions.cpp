// Reductions, running totals, softmax and the losses.
#include "compiler/frontends/onnx/rules/Common.h"
#include "compiler/ttir/build/Indexing.h"
#include "compiler/ttir/build/Normalization.h"
#include "compiler/ttir/build/Order.h"

using namespace mlir;
using namespace tenon::ttir;

namespace tenon::onnx {
namespace {

/// Integers as f64, for a formula with a root or a logarithm.
Tensor asReals(Tensor x) { return isFloat(x) ? x : x.to(x.builder().builder.getF64Type()); }

/// What can be taken off before an `exp`: the largest element, unless that is infinite.
Tensor finiteOrZero(Tensor largest) { return where(isFinite(largest), largest, 0); }

Tensor logSumExp(Tensor input, Ints dims) {
  Tensor x = asReals(input), shift = finiteOrZero(x.max(dims));
  return log(exp(x - shift).sum(dims)) + shift;
}

Tensor withoutDims(const Node &node, Tensor reduced, Ints dims) {
  return node.flag("keepdims", true)
             ? reduced
             : reduced.reshape(pick(reduced.shape(), otherDims(reduced.rank(), dims)));
}

template <Tensor (*formula)(Tensor, Ints)>
Results reduce(const Node &node) {
  Tensor x = node.input(0);
  Dims dims = axesOf(x.rank(), node.intsOrInput("axes", 1));
  if (!node.flag("noop_with_empty_axes") && dims.empty())
    dims = dimsFrom(x, 0);
  return withoutDims(node, formula(widen(x), dims).to(x.element()), dims);
}

template <Kind combiner>
Tensor combined(Tensor x, Ints dims) {
  return dims.empty() ? x : x.reduce(combiner, dims);
}
Tensor mean(Tensor x, Ints dims) { return dims.empty() ? x : x.mean(dims); }
Tensor sumOfSquares(Tensor x, Ints dims) { return (x * x).sum(dims); }
Tensor normL1(Tensor x, Ints dims) { return abs(x).sum(dims); }
Tensor normL2(Tensor x, Ints dims) { return sqrt(sumOfSquares(asReals(x), dims)); }
Tensor logSum(Tensor x, Ints dims) { return log(asReals(x).sum(dims)); }

template <Kind combiner>
Results placeOfExtreme(const Node &node) {
  Converter &b = node.b;
  Tensor x = node.input(0);
  int64_t dim = x.axis(node.integer("axis", 0));
  need(x.size(dim) != 0, "elements to choose from");
  bool takesLast = node.flag("select_last_index");
  Tensor place = firstExtreme(combiner, takesLast ? b.reverse(x, dim) : x, dim).toIndex();
  return withoutDims(node, takesLast ? b.number(x.size(dim) - 1) - place : place, dim);
}

template <Kind combiner>
Results accumulate(const Node &node) {
  Converter &b = node.b;
  Tensor x = widen(node.input(0));
  int64_t dim = x.axis(node.integerInput(1));
  bool isReversed = node.flag("reverse");
  x = isReversed ? b.reverse(x, dim) : x;
  if (node.flag("exclusive"))
    x = padDim(x, dim, 1, -1, scalarLike(x, identityBits(combiner, x.element())));
  Tensor totals = runningTotal(combiner, x, dim).to(node.input(0).element());
  return isReversed ? b.reverse(totals, dim) : totals;
}

Results runningLogSumExp(const Node &node) {
  auto logAddExp = [](const Tensors &earlier, const Tensors &later) {
    Tensor x = earlier.front(), y = later.front(), larger = maximum(x, y);
    return Tensors{where(isFinite(larger), larger + log1p(exp(-abs(x - y))), larger)};
  };
  Tensor x = node.input(0);
  return scan({floatsOf(x)}, node.integer("axis", 0), logAddExp).front().to(x.element());
}

/// The largest element's own term, 1, is kept out of the sum, or it would swallow tiny ones.
Tensor logProbabilities(Tensor x, int64_t dim) {
  Tensor shifted = x - x.max(dim), isLargest = equal(shifted, 0);
  Tensor ties = isLargest.to(x.element()).sum(dim) - 1;
  return shifted - log1p(where(isLargest, 0, exp(shifted)).sum(dim) + ties);
}

Tensor hardmax(Tensor x, int64_t dim) {
  return equal(x.indicesAlong(dim), firstExtreme(Kind::Maximum, x, x.axis(dim)));
}

/// Before opset 13, it is over all dimensions from the axis on.
template <Tensor (*formula)(Tensor, int64_t)>
Results alongAxis(const Node &node) {
  Tensor x = node.input(0);
  bool isOld = node.opset() < 13;
  int64_t dim = x.axis(node.integer("axis", isOld ? 1 : -1));
  return formula(floatsOf(isOld ? x.flatten(dim) : x), dim).reshape(x.shape()).to(x.element());
}

/// `logs` are [N, classes, ...], and the node's second input has a class for each of the others.
Tensor likelihoodLoss(const Node &node, Tensor logs) {
  Converter &b = node.b;
  Tensor classes = node.input(1).toIndex();
  need(demandEqual(classes.shape(), pick(logs.shape(), otherDims(logs.rank(), logs.axis(1)))),
       "a class for each element, not ", classes.shape());
  Tensor counts = b.scalar(b.builder.getI1Type(), 1).broadcastTo(classes.shape());
  if (node.has("ignore_index"))
    counts = notEqual(classes, b.number(node.integer("ignore_index")));
  classes = checkedIndices(b, where(counts, classes, 0), logs.size(1));
  Tensor weights = node.optionalInput(2)
                       ? floatsOf(node.input(2)).reshape(logs.size(1)).take(0, classes)
                       : scalarLike(logs, 1);
  Tensor losses = where(counts, -takeAlong(logs, 1, classes.unsqueeze(1)).squeeze(1) * weights, 0);
  StringRef reduction = node.choice("reduction", {"mean", "sum", "none"});
  if (reduction == "none")
    return losses;
  Tensor total = losses.flatten().sum(0).reshape({});
  return reduction == "sum" ? total
                            : total / where(counts, weights, 0).flatten().sum(0).reshape({});
}

Results negativeLogLikelihood(const Node &node) {
  return likelihoodLoss(node, floatsOf(node.input(0))).to(node.input(0).element());
}

Results crossEntropy(const Node &node) {
  Type element = node.input(0).element();
  Tensor logs = logProbabilities(floatsOf(node.input(0)), 1);
  return {likelihoodLoss(node, logs).to(element), logs.to(element)};
}

} // namespace

Rules reductionRules() {
  return {
      {"ReduceSum", reduce<combined<Kind::Add>>},
      {"ReduceProd", reduce<combined<Kind::Multiply>>},
      {"ReduceMax", reduce<combined<Kind::Maximum>>},
      {"ReduceMin", reduce<combined<Kind::Minimum>>},
      {"ReduceMean", reduce<mean>},
      {"ReduceSumSquare", reduce<sumOfSquares>},
      {"ReduceL1", reduce<normL1>},
      {"ReduceL2", reduce<normL2>},
      {"ReduceLogSum", reduce<logSum>},
      {"ReduceLogSumExp", reduce<logSumExp>},
      {"ArgMax", placeOfExtreme<Kind::Maximum>},
      {"ArgMin", placeOfExtreme<Kind::Minimum>},
      {"CumSum", accumulate<Kind::Add>},
      {"CumProd", accumulate<Kind::Multiply>},
      {"LogCumSumExp", runningLogSumExp},
      {"Softmax", alongAxis<softmax>},
      {"LogSoftmax", alongAxis<logProbabilities>},
      {"Hardmax", alongAxis<hardmax>},
      {"NegativeLogLikelihoodLoss", negativeLogLikelihood},
      {"SoftmaxCrossEntropyLoss", crossEntropy},
  };
}

} // namespace tenon::onnx
