// The matrices, and the emitters of the two transforms around the products.
#include "compiler/cpu/Winograd.h"

#include "compiler/cpu/Job.h"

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

/// Calls `body` with each vector of each tile of `image`, and the position of the tile's corner.
void forEachTile(
    Job &job, ArrayRef<int64_t> image, int64_t tile, int64_t overlap,
    function_ref<void(const Piece &, const Index &, const Index &, const Index &)> body) {
  int64_t rows = llvm::divideCeil(image[1] - overlap, tile);
  int64_t columns = llvm::divideCeil(image[2] - overlap, tile);
  job.forEachPiece(
      {image[0], rows, columns, image[3]}, 1, job.lanes, 0, true, [&](ArrayRef<Piece> pieces) {
        Indexer &indexer = job.elements.indexer;
        auto [number, channel] = indexer.divide(pieces[0].at, image[3]);
        auto [above, column] = indexer.divide(number, columns);
        auto [batch, row] = indexer.divide(above, rows);
        Index y = row * tile, x = column * tile;
        body(pieces[0], ((batch * image[1] + y) * image[2] + x) * image[3] + channel, y, x);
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
  forEachTile(job, image, op.getTile(), op.getKernel() - 1,
              [&](const Piece &piece, const Index &corner, const Index &, const Index &) {
                auto get = [&](int64_t i, int64_t j) {
                  return job.elements.get(op.getInput(), corner + (i * image[2] + j) * image[3],
                                          piece.lanes);
                };
                sandwich(winograd.ofInput, get, [&](int64_t i, int64_t j, Expr value) {
                  job.finish({piece.at + (i * points + j) * plane, piece.lanes}, value);
                });
              });
}

void emitWinogradOutput(Job &job) {
  auto op = cast<ttir::WinogradOutputOp>(job.nest.anchor);
  ArrayRef<int64_t> image = shapeOf(op);
  int64_t tile = op.getTile(), points = tile + op.getKernel() - 1;
  int64_t plane = sizeOf(op.getInput()) / (points * points);
  Winograd winograd(tile, op.getKernel());
  forEachTile(
      job, image, tile, 0,
      [&](const Piece &piece, const Index &corner, const Index &y, const Index &x) {
        auto get = [&](int64_t i, int64_t j) {
          return job.elements.get(op.getInput(), piece.at + (i * points + j) * plane, piece.lanes);
        };
        // The last tiles may hang over the edge.
        auto ifInside = [&](const Index &position, int64_t size, function_ref<void()> body) {
          position.isWithin(size)
              ? body()
              : job.code.when(job.elements.indexer.scalar(position).lt(size), body);
        };
        sandwich(winograd.ofProducts, get, [&](int64_t i, int64_t j, Expr value) {
          ifInside(y + i, image[1], [&] {
            ifInside(x + j, image[2], [&] {
              job.finish({corner + (i * image[2] + j) * image[3], piece.lanes}, value);
            });
          });
        });
      });
}

} // namespace tenon::cpu
