// The rewrites of the cpu target that change rounding. docs/numerics.md lists them.
#include "compiler/targets/cpu/Stages.h"
#include "compiler/targets/cpu/emit/WinogradMatrices.h"
#include "compiler/targets/cpu/fuse/FusionKind.h"
#include "compiler/targets/cpu/prepare/WinogradGuard.h"
#include "compiler/ttir/build/Builder.h"
#include "compiler/ttir/ir/Shapes.h"
#include "compiler/ttir/ir/SlidingWindow.h"

using namespace mlir;
using llvm::divideCeil;

namespace tenon::cpu {
namespace {

using ttir::Kind;
using ttir::Tensor;

/// The side of the tiles in which a convolution is quickest; 1 if that is without Winograd.
int64_t bestTile(ttir::Conv2dOp op, const Target &target) {
  ttir::SlidingWindow window = ttir::windowOf(op);
  int64_t kernel = window.kernel[0];
  if (!elementOf(op).isF32() || op.getGroups() != 1 || kernel < 3 || window.kernel[1] != kernel ||
      window.stride != Shape{1, 1} || window.dilation != Shape{1, 1} ||
      !op.getWeight().getDefiningOp<ttir::ConstantOp>() || !elementOf(op.getWeight()).isF32() ||
      !elementOf(op.getInput()).isF32())
    return 1;
  ArrayRef<int64_t> result = shapeOf(op);
  int64_t lanes = target.lanes(32), inputs = shapeOf(op.getInput())[3];
  double inVectors = divideCeil(inputs, lanes), outVectors = divideCeil(result[3], lanes);
  auto cycles = [&](int64_t tile) {
    // Larger tiles multiply less, but have more weights to fetch from memory, and two more passes.
    constexpr double bytesPerCycle = 3.5, exposed = 0.3, cyclesPerTransformed = 7;
    double tiles = result[0] * divideCeil(result[1], tile) * divideCeil(result[2], tile);
    double points = (tile + kernel - 1) * (tile + kernel - 1),
           weights = points * inputs * outVectors;
    double multiplying = tiles * weights / 2,
           fetching = weights * lanes * sizeof(float) / bytesPerCycle;
    return std::max(multiplying, fetching) + exposed * std::min(multiplying, fetching) +
           (tile > 1) * cyclesPerTransformed * tiles * points * (inVectors + outVectors);
  };
  // A small gain is not worth the error.
  constexpr double worthwhile = 0.85;
  int64_t best = 1;
  for (int64_t tile = 2; tile + kernel - 1 <= WinogradMatrices::mostPoints; ++tile)
    if (cycles(tile) < std::min(cycles(best), worthwhile * cycles(1)))
      best = tile;
  return best;
}

/// OIHW weights as [points, I, O], transformed in f64 and rounded once.
Value transformWeights(ttir::Builder &b, Value weights, const WinogradMatrices::Matrix &matrix) {
  SmallVector<double> both;
  for (ArrayRef<double> down : matrix)
    for (ArrayRef<double> across : matrix)
      for (double y : down)
        for (double x : across)
          both.push_back(y * x);
  int64_t points = matrix.size(), kernel = matrix.front().size();
  Type f64 = b.builder.getF64Type();
  Value factors = b.constant(DenseElementsAttr::get(
      RankedTensorType::get({points * points, kernel, kernel}, f64), ArrayRef(both)));
  return b.cast(b.dot(factors, b.permute(weights, {2, 3, 1, 0}), {}, {1, 2}, {}, {0, 1}, f64),
                elementOf(weights));
}

/// OIHW weights as [panels, H, W, I, width], so that a vector of results reads them in one run.
Value inPanels(ttir::Builder &b, Value weights, int64_t width) {
  ArrayRef<int64_t> shape = shapeOf(weights);
  int64_t panels = divideCeil(shape[0], width);
  Value padded = b.pad(weights, {0, 0, 0, 0}, {panels * width - shape[0], 0, 0, 0});
  return b.permute(b.reshape(padded, ttir::join({{panels, width}, shape.drop_front()})),
                   {0, 3, 4, 2, 1});
}

/// Null if Winograd is no faster, or cannot keep its promise with these weights.
Value convolveInTiles(ttir::Builder &b, ttir::Conv2dOp op, const Target &target) {
  int64_t tile = bestTile(op, target);
  std::optional<Tolerance> tolerance = tile > 1 ? toleranceOf(op) : std::nullopt;
  if (!tolerance)
    return {};
  Value direct = findUnevenTiles(b, op, tile, *tolerance);

  ttir::SlidingWindow window = ttir::windowOf(op);
  ArrayRef<int64_t> result = shapeOf(op);
  int64_t kernel = window.kernel[0], points = tile + kernel - 1, tiles = result[0];
  Shape low(4, 0), high(4, 0);
  for (int axis : {0, 1}) {
    int64_t count = divideCeil(result[1 + axis], tile);
    low[1 + axis] = window.padding[axis];
    high[1 + axis] = window.padding[2 + axis] + count * tile - result[1 + axis];
    tiles *= count;
  }
  auto input = ttir::WinogradInputOp::create(
      b.builder, b.location, typeOf(op).clone({points * points, tiles, shapeOf(op.getInput())[3]}),
      b.pad(op.getInput(), low, high), tile, kernel);
  // The library has no such op, should the input be a constant.
  input->setAttr(ttir::keepAttr, b.builder.getUnitAttr());
  Value weights = transformWeights(b, op.getWeight(), WinogradMatrices(tile, kernel).ofKernel);
  Value products = b.batchMatmul(input, weights, elementOf(op));
  Value plainWeights = inPanels(b, op.getWeight(), target.lanes(32));
  Tensor sums(b, ttir::WinogradOutputOp::create(
                     b.builder, b.location, op.getType(), products, direct, op.getInput(),
                     plainWeights, b.builder.getDenseI64ArrayAttr({low[1], low[2]}), tile, kernel));
  return op.getBias() ? sums + Tensor(b, op.getBias()) : sums;
}

/// A division takes as long as twenty multiplications, and a softmax needs only one for each row.
Value normalizeByReciprocal(ttir::Builder &b, ElementwiseOp op) {
  if (op.getKind() != Kind::Div)
    return {};
  Tensor terms(b, op->getOperand(0)), total(b, op->getOperand(1));
  auto exp = terms.getDefiningOp<ElementwiseOp>();
  auto sum = skipViews(total).getDefiningOp<ttir::SumOp>();
  if (!exp || exp.getKind() != Kind::Exp || !sum || sum.getInput() != terms ||
      !elementOf(terms).isF32())
    return {};
  // The reciprocal of a tiny total would overflow. Scaling both sides by a power of two is exact.
  Tensor scale = where(total < 0x1p-100, 0x1p64, scalarLike(total, 1));
  return terms * scale * (1 / (total * scale));
}

} // namespace

LogicalResult rewriteInexactly(ModuleOp module, const Target &target) {
  if (target.isExact)
    return success();
  module.walk([&](Operation *op) {
    OpBuilder builder(op);
    ttir::Builder b(builder, op->getLoc());
    Value faster;
    // Transformed weights would not survive being rounded to a narrow type.
    if (auto conv = dyn_cast<ttir::Conv2dOp>(op); conv && target.weightType.empty()) {
      faster = convolveInTiles(b, conv, target);
    } else if (auto elementwise = dyn_cast<ElementwiseOp>(op)) {
      faster = normalizeByReciprocal(b, elementwise);
    }
    if (faster) {
      op->getResult(0).replaceAllUsesWith(faster);
      op->erase();
    }
  });
  return success();
}

} // namespace tenon::cpu
