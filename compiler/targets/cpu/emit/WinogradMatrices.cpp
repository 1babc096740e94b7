#include "compiler/targets/cpu/emit/WinogradMatrices.h"

#include "llvm/ADT/ArrayRef.h"

#include <cmath>

using llvm::ArrayRef;
using llvm::SmallVector;

namespace tenon::cpu {
namespace {

/// The coefficients, lowest power first.
using Polynomial = SmallVector<double>;

/// The product of `x - root` for all `roots`, in `terms` coefficients.
Polynomial withRoots(ArrayRef<double> roots, size_t terms) {
  Polynomial product(terms, 0);
  product[0] = 1;
  for (double root : roots)
    for (size_t power : llvm::reverse(llvm::seq(terms))) {
      double timesX = power > 0 ? product[power - 1] : 0;
      product[power] = timesX - root * product[power];
    }
  return product;
}

double evaluate(const Polynomial &polynomial, double x) {
  double sum = 0;
  for (double coefficient : llvm::reverse(polynomial))
    sum = sum * x + coefficient;
  return sum;
}

} // namespace

WinogradMatrices::WinogradMatrices(int64_t tile, int64_t kernel) : ofProducts(tile) {
  constexpr double finitePoints[mostPoints - 1] = {0, 1, -1, 2, -0.5};
  size_t pointCount = tile + kernel - 1;
  ArrayRef<double> points(finitePoints, pointCount - 1);

  // Each point gives a row of B and of G, and a column of A.
  for (double point : points) {
    SmallVector<double> others(points);
    llvm::erase(others, point);
    Polynomial zeroAtOthers = withRoots(others, pointCount);
    double scale = evaluate(zeroAtOthers, point);
    ofInput.push_back(zeroAtOthers);
    ofKernel.push_back(llvm::map_to_vector(
        llvm::seq(kernel), [&](int64_t power) { return std::pow(point, power) / scale; }));
    for (auto [power, row] : llvm::enumerate(ofProducts))
      row.push_back(std::pow(point, power));
  }

  // At infinity a polynomial is its highest coefficient.
  ofInput.push_back(withRoots(points, pointCount));
  ofKernel.emplace_back(kernel, 0);
  ofKernel.back().back() = 1;
  for (SmallVector<double> &row : ofProducts)
    row.push_back(0);
  ofProducts.back().back() = 1;
}

} // namespace tenon::cpu
