// The emitters of the two transforms around the products of Winograd's convolution. A tile here is
// a square of the result's pixels, and the lanes run along the channels.
#include "compiler/targets/cpu/emit/LoopEmitter.h"
#include "compiler/targets/cpu/emit/WinogradMatrices.h"

using namespace mlir;

namespace tenon::cpu {
namespace {

using Matrix = WinogradMatrices::Matrix;

/// `factors` times `values`, without the work that zeros would be. The first 1 starts the sum.
Expr dotProduct(ArrayRef<double> factors, ArrayRef<Expr> values) {
  size_t firstOne = llvm::find(factors, 1) - factors.begin();
  Expr sum = firstOne < factors.size() ? values[firstOne] : Expr();
  for (auto [number, factor, value] : llvm::enumerate(factors, values))
    if (factor != 0 && number != firstOne)
      sum = sum.value ? value.fma(factor, sum) : value * factor;
  return sum;
}

Exprs multiply(const Matrix &matrix, ArrayRef<Expr> values) {
  return llvm::map_to_vector(matrix, [&](ArrayRef<double> row) { return dotProduct(row, values); });
}

/// Calls `put` with each element of `matrix x matrix'`, where `get` gives those of `x`.
void transformSquare(const Matrix &matrix, function_ref<Expr(int64_t i, int64_t j)> get,
                     function_ref<void(int64_t i, int64_t j, Expr)> put) {
  int64_t size = matrix.front().size();
  SmallVector<Exprs> columns;
  for (int64_t j = 0; j < size; ++j) {
    Exprs column = llvm::map_to_vector(llvm::seq(size), [&](int64_t i) { return get(i, j); });
    columns.push_back(multiply(matrix, column));
  }
  for (int64_t i : llvm::seq(matrix.size())) {
    Exprs row = llvm::map_to_vector(columns, [&](const Exprs &column) { return column[i]; });
    for (auto [j, value] : llvm::enumerate(multiply(matrix, row)))
      put(i, j, value);
  }
}

/// The sizes of an NHWC tensor.
struct Image {
  explicit Image(Value tensor)
      : batches(shapeOf(tensor)[0]), height(shapeOf(tensor)[1]), width(shapeOf(tensor)[2]),
        channels(shapeOf(tensor)[3]) {}

  Index at(const Index &batch, const Index &y, const Index &x, const Index &channel) const {
    return ((batch * height + y) * width + x) * channels + channel;
  }

  Size batches, height, width, channels;
};

/// One vector of channels of one tile of an image.
struct TileVector {
  /// Its place in the plane of one point, which is [tiles, channels].
  VectorSpan inPlane;
  /// The tile's number, and the position of its corner.
  Index number, batch, y, x, channel;
};

/// Tiles start `tile` pixels apart, and each reaches `overlap` pixels into the next.
void forEachTileVector(LoopEmitter &loops, const Image &image, int64_t tile, int64_t overlap,
                       function_ref<void(const TileVector &)> body) {
  Size rows = ceilDiv(image.height - overlap, tile);
  Size columns = ceilDiv(image.width - overlap, tile);
  Axes axes = {image.batches, rows, columns, image.channels};
  loops.forEachTileOfVectors(axes, {.width = loops.lanes}, [&](ArrayRef<VectorSpan> spans) {
    auto [number, channel] = loops.indexer.divide(spans.front().at, image.channels);
    auto [rowOfAll, column] = loops.indexer.divide(number, columns);
    auto [batch, row] = loops.indexer.divide(rowOfAll, rows);
    body({spans.front(), number, batch, row * tile, column * tile, channel});
  });
}

/// Stores the result in row `i` and column `j` of a tile. The last tiles may hang over the edge.
void storePixel(LoopEmitter &loops, const TileVector &tile, const Index &i, const Index &j,
                Expr value) {
  auto ifBelow = [&](const Index &position, Size size, function_ref<void()> body) {
    if (position.isWithin(size))
      body();
    else
      loops.code.when(loops.indexer.scalar(position).lt(size), body);
  };
  Image result(loops.nest.anchor->getResult(0));
  Index y = tile.y + i;
  Index x = tile.x + j;
  VectorSpan span{result.at(tile.batch, y, x, tile.channel), tile.inPlane.lanes};
  ifBelow(y, result.height,
          [&] { ifBelow(x, result.width, [&] { loops.storeRoot(span, value); }); });
}

/// The plain convolution for row `i` of a tile: a sum for each of its columns.
Exprs convolveRow(LoopEmitter &loops, ttir::WinogradOutputOp op, const TileVector &tile,
                  const Index &i) {
  ElementEmitter &elements = loops.elements;
  Indexer &indexer = loops.indexer;
  Image image(op.getImage());
  int64_t kernel = op.getKernel();
  Size panelWidth = shapeOf(op.getWeights()).back();
  Lanes lanes = tile.inPlane.lanes;
  auto [panel, inPanel] = indexer.divide(tile.channel, panelWidth, lanes);
  Exprs zeros(op.getTile(), loops.code.zero(loops.code.vectorOf(elementOf(op), lanes)));

  auto addTap = [&](const Index &tap, Exprs sums) {
    auto [down, across] = indexer.divide(tap, kernel);
    Index y = tile.y + i + down - op.getPadding()[0];
    Index firstX = tile.x + across - op.getPadding()[1];
    // A tap that falls on the padding reads the nearest pixel, and its terms are then dropped.
    SmallVector<Index> pixels;
    for (int64_t j : llvm::seq(sums.size())) {
      Index nearestY = indexer.clamp(y, image.height);
      Index nearestX = indexer.clamp(firstX + j, image.width);
      pixels.push_back(image.at(tile.batch, nearestY, nearestX, /*channel=*/0));
    }

    auto addChannel = [&](const Index &channel, Exprs terms) {
      Index step = (panel * (kernel * kernel) + tap) * image.channels + channel;
      Expr weight = elements.get(op.getWeights(), step * panelWidth + inPanel, lanes);
      for (auto [term, pixel] : llvm::zip(terms, pixels))
        term = elements.get(op.getImage(), pixel + channel, lanes).fma(weight, term);
      return terms;
    };
    Exprs terms = loops.accumulate(image.channels, zeros, addChannel);

    for (auto [j, sum] : llvm::enumerate(sums)) {
      Expr isRowInside = indexer.scalar(y).below(image.height);
      Expr isColumnInside = indexer.scalar(firstX + j).below(image.width);
      sum = (isRowInside & isColumnInside).select(sum + terms[j], sum);
    }
    return sums;
  };
  return loops.accumulate({kernel, kernel}, zeros, addTap);
}

void convolveTile(LoopEmitter &loops, ttir::WinogradOutputOp op, const TileVector &tile) {
  Code &code = loops.code;
  int64_t side = op.getTile();
  code.loop(code.integer(0), code.integer(side), [&](Expr row) {
    Index i(row, side);
    for (auto [j, sum] : llvm::enumerate(convolveRow(loops, op, tile, i)))
      storePixel(loops, tile, i, j, sum);
  });
}

/// Where point `(i, j)` of a tile lies in `planes`, which is [points x points, tiles, channels].
VectorSpan pointOf(Value planes, int64_t points, const TileVector &tile, int64_t i, int64_t j) {
  Size planeSize = sizeOf(planes) / (points * points);
  return {tile.inPlane.at + (i * points + j) * planeSize, tile.inPlane.lanes};
}

} // namespace

void emitWinogradInput(LoopEmitter &loops) {
  auto op = cast<ttir::WinogradInputOp>(loops.nest.anchor);
  Image image(op.getInput());
  int64_t overlap = op.getKernel() - 1;
  int64_t points = op.getTile() + overlap;
  WinogradMatrices matrices(op.getTile(), op.getKernel());
  forEachTileVector(loops, image, op.getTile(), overlap, [&](const TileVector &tile) {
    auto getPixel = [&](int64_t i, int64_t j) {
      Index at = image.at(tile.batch, tile.y + i, tile.x + j, tile.channel);
      return loops.elements.get(op.getInput(), at, tile.inPlane.lanes);
    };
    auto putPoint = [&](int64_t i, int64_t j, Expr value) {
      loops.storeRoot(pointOf(op, points, tile, i, j), value);
    };
    transformSquare(matrices.ofInput, getPixel, putPoint);
  });
}

void emitWinogradOutput(LoopEmitter &loops) {
  auto op = cast<ttir::WinogradOutputOp>(loops.nest.anchor);
  int64_t points = op.getTile() + op.getKernel() - 1;
  WinogradMatrices matrices(op.getTile(), op.getKernel());
  forEachTileVector(loops, Image(op), op.getTile(), /*overlap=*/0, [&](const TileVector &tile) {
    auto getProduct = [&](int64_t i, int64_t j) {
      VectorSpan span = pointOf(op.getInput(), points, tile, i, j);
      return loops.elements.get(op.getInput(), span.at, span.lanes);
    };
    auto putPixel = [&](int64_t i, int64_t j, Expr value) { storePixel(loops, tile, i, j, value); };
    Expr isDirect = loops.elements.get(op.getDirect(), tile.number, /*lanes=*/1);
    loops.code.when(
        loops.code.firstLane(isDirect), [&] { convolveTile(loops, op, tile); },
        [&] { transformSquare(matrices.ofProducts, getProduct, putPixel); });
  });
}

} // namespace tenon::cpu
