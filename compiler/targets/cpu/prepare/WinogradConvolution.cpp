#include "compiler/targets/cpu/prepare/WinogradConvolution.h"

#include "compiler/targets/cpu/emit/WinogradMatrices.h"
#include "compiler/targets/cpu/prepare/WinogradGuard.h"
#include "compiler/ttir/ir/SlidingWindow.h"

using namespace mlir;
using llvm::divideCeil;

namespace tenon::cpu {
namespace {

using ttir::Tensor;

bool suitsWinograd(ttir::Conv2dOp op) {
  ttir::SlidingWindow window = ttir::windowOf(op);
  bool isF32 = elementOf(op).isF32() && elementOf(op.getInput()).isF32() &&
               elementOf(op.getWeight()).isF32();
  bool isSquare = window.kernel[0] >= 3 && window.kernel[0] == window.kernel[1];
  bool isDense =
      op.getGroups() == 1 && window.stride == Shape{1, 1} && window.dilation == Shape{1, 1};
  // The transforms take no empty image.
  auto hasPixels = [](Value image) { return surely(shapeOf(image).slice(1, 2).product() > 0); };
  return hasPixels(op.getInput()) && hasPixels(op) && isF32 && isSquare && isDense &&
         op.getWeight().getDefiningOp<ttir::ConstantOp>();
}

int64_t kernelOf(ttir::Conv2dOp op) { return ttir::windowOf(op).kernel[0]; }

/// How many tiles of this side cover the result.
Size tileCount(ttir::Conv2dOp op, int64_t tile) {
  Shape result = shapeOf(op);
  return result[0] * ceilDiv(result[1], tile) * ceilDiv(result[2], tile);
}

/// Larger tiles multiply less, but have more weights to fetch from memory, and two more passes. A
/// tile of 1 is the plain convolution.
double estimateCycles(ttir::Conv2dOp op, int64_t tile, int lanes) {
  constexpr double multiplyAddsPerCycle = 2, memoryBytesPerCycle = 3.5;
  // How much of the shorter of multiplying and fetching does not hide behind the longer.
  constexpr double exposed = 0.3;
  constexpr double cyclesPerTransformedVector = 7;

  int64_t inputChannels = staticShapeOf(op.getWeight())[1];
  double inputVectors = divideCeil(inputChannels, lanes);
  double outputVectors = divideCeil(staticShapeOf(op.getWeight())[0], lanes);
  int64_t side = tile + kernelOf(op) - 1;
  double points = side * side;
  double tiles = tileCount(op, tile).typical();
  double weightVectors = points * inputChannels * outputVectors;

  double multiplying = tiles * weightVectors / multiplyAddsPerCycle;
  double fetching = weightVectors * lanes * sizeof(float) / memoryBytesPerCycle;
  double products = std::max(multiplying, fetching) + exposed * std::min(multiplying, fetching);
  if (tile == 1)
    return products;
  return products + cyclesPerTransformedVector * tiles * points * (inputVectors + outputVectors);
}

/// The side of the tiles in which a convolution is quickest; 1 if that is without Winograd.
int64_t quickestTile(ttir::Conv2dOp op, int lanes) {
  // A small gain is not worth the error.
  constexpr double worthwhile = 0.85;
  int64_t best = 1;
  double toBeat = worthwhile * estimateCycles(op, 1, lanes);
  for (int64_t tile = 2; tile + kernelOf(op) - 1 <= WinogradMatrices::mostPoints; ++tile) {
    double cycles = estimateCycles(op, tile, lanes);
    if (cycles < toBeat) {
      best = tile;
      toBeat = cycles;
    }
  }
  return best;
}

/// The image as [points, tiles, I]. It is padded further, so that the last tiles are whole.
Value transformImage(ttir::Builder &b, ttir::Conv2dOp op, int64_t tile) {
  ttir::SlidingWindow window = ttir::windowOf(op);
  Shape low(4, 0), high(4, 0);
  for (int axis : {0, 1}) {
    Size size = shapeOf(op)[1 + axis];
    Size overhang = roundUp(size, tile) - size;
    low[1 + axis] = window.padding[axis];
    high[1 + axis] = window.padding[2 + axis] + overhang;
  }
  Value padded = b.pad(op.getInput(), low, high);
  int64_t side = tile + kernelOf(op) - 1;
  Type type =
      tensorType({side * side, tileCount(op, tile), shapeOf(op.getInput())[3]}, elementOf(op));
  auto transformed =
      ttir::WinogradInputOp::create(b.builder, b.location, type, padded, tile, kernelOf(op));
  // The library has no such op, should the input be a constant.
  transformed->setAttr(ttir::keepAttr, b.builder.getUnitAttr());
  return transformed;
}

/// OIHW weights as [points, I, O], transformed in f64 and rounded once.
Value transformWeights(ttir::Builder &b, Value weights, const WinogradMatrices::Matrix &matrix) {
  // The matrix applies along both axes, so a tap counts by the product of two of its entries.
  SmallVector<double> products;
  for (ArrayRef<double> down : matrix)
    for (ArrayRef<double> across : matrix)
      for (double y : down)
        for (double x : across)
          products.push_back(y * x);
  int64_t side = matrix.size();
  int64_t kernel = matrix.front().size();
  Type f64 = b.builder.getF64Type();
  auto type = RankedTensorType::get({side * side, kernel, kernel}, f64);
  Value factors = b.constant(DenseElementsAttr::get(type, ArrayRef(products)));
  Value hwio = b.permute(weights, {2, 3, 1, 0});
  Value overTaps = b.dot(factors, hwio, {}, {1, 2}, {}, {0, 1}, f64);
  return b.cast(overTaps, elementOf(weights));
}

/// OIHW weights as [panels, H, W, I, width], so that a vector of results reads them in one run.
Value inPanels(ttir::Builder &b, Value weights, int64_t width) {
  ArrayRef<int64_t> shape = staticShapeOf(weights);
  int64_t panels = divideCeil(shape[0], width);
  Value padded = b.pad(weights, {0, 0, 0, 0}, {panels * width - shape[0], 0, 0, 0});
  Value split = b.reshape(padded, ttir::join({{panels, width}, shape.drop_front()}));
  return b.permute(split, {0, 3, 4, 2, 1});
}

} // namespace

Value convolveByWinograd(ttir::Builder &b, ttir::Conv2dOp op, const Target &target) {
  int lanes = target.lanes(32);
  int64_t tile = suitsWinograd(op) ? quickestTile(op, lanes) : 1;
  if (tile == 1)
    return {};
  std::optional<Tolerance> tolerance = toleranceOf(op);
  if (!tolerance)
    return {};
  Value isDirect = findUnevenTiles(b, op, tile, *tolerance);

  int64_t kernel = kernelOf(op);
  Value image = transformImage(b, op, tile);
  Value weights = transformWeights(b, op.getWeight(), WinogradMatrices(tile, kernel).ofKernel);
  Value products = b.batchMatmul(image, weights, elementOf(op));

  Value plainWeights = inPanels(b, op.getWeight(), lanes);
  ttir::SlidingWindow window = ttir::windowOf(op);
  auto topAndLeft = b.builder.getDenseI64ArrayAttr({window.padding[0], window.padding[1]});
  Tensor sums(b, ttir::WinogradOutputOp::create(b.builder, b.location, op.getType(), products,
                                                isDirect, op.getInput(), plainWeights, topAndLeft,
                                                tile, kernel));
  return op.getBias() ? sums + Tensor(b, op.getBias()) : sums;
}

} // namespace tenon::cpu
