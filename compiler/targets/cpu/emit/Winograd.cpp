// The matrices, and the emitters of the two transforms around the products.
#include "compiler/targets/cpu/emit/WinogradMatrices.h"

#include "compiler/targets/cpu/emit/LoopEmitter.h"

#include <cmath>

using namespace mlir;

namespace tenon::cpu {
namespace {

/// Each of `matrix`'s rows times `values`, without the work that zeros and ones would be.
Exprs multiply(const Winograd::Matrix &matrix, ArrayRef<Expr> values) {
  return llvm::map_to_vector(matrix, [&](ArrayRef<double> row) {
    const double *one = llvm::find(row, 1);
    Expr sum = one == row.end() ? Expr() : values[one - row.begin()];
    for (auto [factor, value] : llvm::zip_equal(row, values))
      if (factor != 0 && &factor != one)
        sum = sum.value ? value.fma(factor, sum) : value * factor;
    return sum;
  });
}

/// Calls `put` with each element of `matrix x matrix'`, where `get` gives those of `x`.
void sandwich(const Winograd::Matrix &matrix, function_ref<Expr(int64_t, int64_t)> get,
              function_ref<void(int64_t, int64_t, Expr)> put) {
  auto all = llvm::seq<int64_t>(matrix.front().size());
  auto columns = llvm::map_to_vector(all, [&](int64_t j) {
    return multiply(matrix, llvm::map_to_vector(all, [&](int64_t i) { return get(i, j); }));
  });
  for (int64_t i : llvm::seq(matrix.size())) {
    Exprs row = llvm::map_to_vector(columns, [&](const Exprs &column) { return column[i]; });
    for (auto [j, value] : llvm::enumerate(multiply(matrix, row)))
      put(i, j, value);
  }
}

/// One vector of channels of one tile of an image.
struct TileVector {
  /// Its place in a plane of points, which is [tiles, channels].
  Piece piece;
  /// The tile's number, and the position of its corner.
  Index number, batch, y, x, channel;
};

/// The flat position in an NHWC image.
Index locate(ArrayRef<int64_t> image, const Index &batch, const Index &y, const Index &x,
             const Index &channel) {
  return ((batch * image[1] + y) * image[2] + x) * image[3] + channel;
}

void forEachTile(Job &job, ArrayRef<int64_t> image, int64_t tile, int64_t overlap,
                 function_ref<void(const TileVector &)> body) {
  int64_t rows = llvm::divideCeil(image[1] - overlap, tile);
  int64_t columns = llvm::divideCeil(image[2] - overlap, tile);
  job.forEachPiece({image[0], rows, columns, image[3]}, 1, job.lanes, 0, true,
                   [&](ArrayRef<Piece> pieces) {
                     Indexer &indexer = job.elements.indexer;
                     auto [number, channel] = indexer.divide(pieces[0].at, image[3]);
                     auto [above, column] = indexer.divide(number, columns);
                     auto [batch, row] = indexer.divide(above, rows);
                     body({pieces[0], number, batch, row * tile, column * tile, channel});
                   });
}

/// Finishes the result in row `i` and column `j` of a tile. The last tiles may hang over the edge.
void finishPixel(Job &job, const TileVector &at, const Index &i, const Index &j, Expr value) {
  ArrayRef<int64_t> image = shapeOf(job.nest.anchor->getResult(0));
  auto ifInside = [&](const Index &position, int64_t size, function_ref<void()> body) {
    position.isWithin(size) ? body()
                            : job.code.when(job.elements.indexer.scalar(position).lt(size), body);
  };
  ifInside(at.y + i, image[1], [&] {
    ifInside(at.x + j, image[2], [&] {
      job.finish({locate(image, at.batch, at.y + i, at.x + j, at.channel), at.piece.lanes}, value);
    });
  });
}

/// The plain convolution for row `i` of a tile: a sum for each of its columns.
Exprs convolveRow(Job &job, ttir::WinogradOutputOp op, const TileVector &at, const Index &i) {
  Elements &elements = job.elements;
  Indexer &indexer = elements.indexer;
  ArrayRef<int64_t> image = shapeOf(op.getImage());
  int64_t kernel = op.getKernel(), channels = image[3], width = shapeOf(op.getWeights()).back();
  int lanes = at.piece.lanes;
  auto [panel, inPanel] = indexer.divide(at.channel, width, lanes);
  Expr zero = job.code.constant(job.code.getZeroAttr(job.code.vectorOf(elementOf(op), lanes)));
  Exprs zeros(op.getTile(), zero);

  return job.fold({kernel, kernel}, 0, 0, zeros, [&](const Index &tap, Exprs sums) {
    auto [down, across] = indexer.divide(tap, kernel);
    Index y = at.y + i + down - op.getPadding()[0], firstX = at.x + across - op.getPadding()[1];
    // A tap that falls on the padding reads the nearest pixel, and its terms are then dropped.
    auto pixels = llvm::map_to_vector(llvm::seq(sums.size()), [&](int64_t j) {
      return locate(image, at.batch, indexer.clamp(y, image[1]),
                    indexer.clamp(firstX + j, image[2]), 0);
    });
    Exprs terms = job.fold(channels, 0, 0, zeros, [&](const Index &channel, Exprs terms) {
      Index step = (panel * (kernel * kernel) + tap) * channels + channel;
      Expr weight = elements.get(op.getWeights(), step * width + inPanel, lanes);
      for (auto [term, pixel] : llvm::zip(terms, pixels))
        term = elements.get(op.getImage(), pixel + channel, lanes).fma(weight, term);
      return terms;
    });
    for (auto [j, sum] : llvm::enumerate(sums)) {
      Expr isInside =
          indexer.scalar(y).below(image[1]) & indexer.scalar(firstX + j).below(image[2]);
      sum = isInside.select(sum + terms[j], sum);
    }
    return sums;
  });
}

} // namespace

Winograd::Winograd(int64_t tile, int64_t kernel) {
  constexpr double numbers[mostPoints - 1] = {0, 1, -1, 2, -0.5};
  ArrayRef<double> points(numbers, tile + kernel - 2);
  // The coefficients of the polynomial whose roots are the points other than `spared`.
  auto vanishing = [&](const double *spared) {
    SmallVector<double> coefficients(points.size() + 1, 0);
    coefficients[0] = 1;
    for (const double &root : points)
      for (size_t i = coefficients.size(); &root != spared && i-- > 0;)
        coefficients[i] = (i ? coefficients[i - 1] : 0) - root * coefficients[i];
    return coefficients;
  };
  ofProducts.resize(tile);
  for (const double &point : points) {
    ofInput.push_back(vanishing(&point));
    double scale = 0;
    for (double coefficient : llvm::reverse(ofInput.back()))
      scale = scale * point + coefficient;
    ofKernel.push_back(llvm::map_to_vector(
        llvm::seq(kernel), [&](int64_t power) { return std::pow(point, power) / scale; }));
    for (auto [power, row] : llvm::enumerate(ofProducts))
      row.push_back(std::pow(point, power));
  }
  // At infinity a polynomial is its highest coefficient.
  ofInput.push_back(vanishing(nullptr));
  ofKernel.emplace_back(kernel, 0).back() = 1;
  for (auto &row : ofProducts)
    row.push_back(&row == &ofProducts.back());
}

void emitWinogradInput(Job &job) {
  auto op = cast<ttir::WinogradInputOp>(job.nest.anchor);
  ArrayRef<int64_t> image = shapeOf(op.getInput());
  int64_t points = op.getTile() + op.getKernel() - 1, plane = sizeOf(op) / shapeOf(op)[0];
  Winograd winograd(op.getTile(), op.getKernel());
  forEachTile(job, image, op.getTile(), op.getKernel() - 1, [&](const TileVector &at) {
    int lanes = at.piece.lanes;
    auto get = [&](int64_t i, int64_t j) {
      return job.elements.get(op.getInput(),
                              locate(image, at.batch, at.y + i, at.x + j, at.channel), lanes);
    };
    sandwich(winograd.ofInput, get, [&](int64_t i, int64_t j, Expr value) {
      job.finish({at.piece.at + (i * points + j) * plane, lanes}, value);
    });
  });
}

void emitWinogradOutput(Job &job) {
  auto op = cast<ttir::WinogradOutputOp>(job.nest.anchor);
  int64_t tile = op.getTile(), points = tile + op.getKernel() - 1;
  int64_t plane = sizeOf(op.getInput()) / (points * points);
  Winograd winograd(tile, op.getKernel());
  forEachTile(job, shapeOf(op), tile, 0, [&](const TileVector &at) {
    auto transform = [&] {
      auto get = [&](int64_t i, int64_t j) {
        return job.elements.get(op.getInput(), at.piece.at + (i * points + j) * plane,
                                at.piece.lanes);
      };
      sandwich(winograd.ofProducts, get,
               [&](int64_t i, int64_t j, Expr value) { finishPixel(job, at, i, j, value); });
    };
    auto convolve = [&] {
      job.code.loop(job.code.integer(0), job.code.integer(tile), [&](Expr row) {
        Index i(row, tile);
        for (auto [j, sum] : llvm::enumerate(convolveRow(job, op, at, i)))
          finishPixel(job, at, i, j, sum);
      });
    };
    Expr isDirect = job.code.firstLane(job.elements.get(op.getDirect(), at.number, 1));
    job.code.when(isDirect, convolve, transform);
  });
}

} // namespace tenon::cpu
