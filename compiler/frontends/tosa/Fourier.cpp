// TOSA's transforms have sizes that are powers of two, so they are a few rounds of butterflies on
// real tensors. Every target, Linalg too, runs those without an FFT of its own.
#include "compiler/frontends/tosa/Converter.h"

#include <cmath>
#include <numbers>

using namespace mlir;

namespace tenon::tosa {
namespace {

struct Complex {
  Complex map(function_ref<Tensor(Tensor)> function) const {
    return {function(real), function(imag)};
  }

  Tensor real, imag;
};

/// `exp(-i pi k / count)` for each `k` below `count`, in a column.
Complex twiddles(Converter &b, int64_t count) {
  SmallVector<double> real, imag;
  for (int64_t k = 0; k < count; ++k) {
    // The sine is exact at the quarter turn, where the cosine would not be.
    real.push_back(std::sin(std::numbers::pi * (count - 2 * k) / (2 * count)));
    imag.push_back(-std::sin(std::numbers::pi * k / count));
  }
  auto type = RankedTensorType::get({count, 1}, b.builder.getF64Type());
  auto column = [&](ArrayRef<double> values) {
    return b.constant(DenseElementsAttr::get(type, values));
  };
  return {column(real), column(imag)};
}

/// Transforms one dimension. After each round, dimension 1 holds the spectra of the interleaved
/// subsequences that dimension 2 counts.
Complex transform(Converter &b, Complex x, int64_t dim) {
  Shape shape = x.real.shape();
  Size outer = shape.take_front(dim).product(), inner = shape.drop_front(dim).product();
  x = x.map([&](Tensor part) { return part.reshape({outer, 1, inner}); });
  for (int64_t length = 1; length < shape[dim].staticValue(); length *= 2) {
    int64_t half = x.real.staticSize(2) / 2;
    Complex even = x.map([&](Tensor part) { return part.slice(2, 0, half); });
    Complex odd = x.map([&](Tensor part) { return part.slice(2, half, 2 * half); });
    Complex turn = twiddles(b, length);
    auto butterfly = [&](Tensor base, Tensor turned) {
      return b.concat({base + turned, base - turned}, 1);
    };
    x = {butterfly(even.real, odd.real * turn.real - odd.imag * turn.imag),
         butterfly(even.imag, odd.real * turn.imag + odd.imag * turn.real)};
  }
  return x.map([&](Tensor part) { return part.reshape(shape); });
}

Lowered transform2d(Converter &b, Complex x, int64_t columns, bool isInverse) {
  int64_t height = x.real.staticSize(1), width = x.real.staticSize(2);
  Type element = elementOf(x.real);
  if (b.errorIf(!llvm::isPowerOf2_64(height) || !llvm::isPowerOf2_64(width),
                "the height and width of ", x.real.shape(), " are not powers of two"))
    return std::nullopt;
  // Exchanging the two parts, before and after, reverses the direction.
  if (isInverse)
    std::swap(x.real, x.imag);
  x = x.map([&](Tensor part) { return part.to(b.builder.getF64Type()); });
  x = transform(b, x, 2);
  x = x.map([&](Tensor part) { return part.slice(2, 0, columns); });
  x = transform(b, x, 1);
  if (isInverse)
    std::swap(x.real, x.imag);
  return Converter::Values{x.real.to(element), x.imag.to(element)};
}

Lowered lowerFft(Converter &b, FFT2dOp op) {
  Complex x{b[op.getInputReal()], b[op.getInputImag()]};
  if (b.errorIf(!demandEqual(x.real.shape(), x.imag.shape()), "the two inputs differ in shape"))
    return std::nullopt;
  return transform2d(b, x, x.real.staticSize(2), op.getInverse());
}

Lowered lowerRealFft(Converter &b, RFFT2dOp op) {
  Tensor real = b[op.getInputReal()], imag = b.zeros(real.shape(), real.element());
  return transform2d(b, {real, imag}, real.staticSize(2) / 2 + 1, /*isInverse=*/false);
}

} // namespace

void addFourierRules(Rules &rules) { rules.add(lowerFft, lowerRealFft); }

} // namespace tenon::tosa
