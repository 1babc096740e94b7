// Fourier transforms, their windows, and the mel scale. A signal's last dimension has its real
// part, and perhaps its imaginary one.
#include "compiler/frontends/onnx/rules/Common.h"
#include "compiler/ttir/build/Matrices.h"

#include <numbers>

using namespace mlir;
using namespace tenon::ttir;

namespace tenon::onnx {
namespace {

Tensor toComplex(Tensor signal) {
  Tensor parts = floatsOf(signal);
  need(parts.size(-1) == 1 || parts.size(-1) == 2, "one or two parts for each number");
  auto part = [&](int64_t number) { return parts.slice(-1, number, number + 1).squeeze(-1); };
  return parts.size(-1) == 1 ? makeComplex(part(0), 0) : makeComplex(part(0), part(1));
}

Tensor toParts(Tensor z, Type element) { return stack({real(z), imag(z)}, -1).to(element); }

Tensor spectrum(Tensor z, int64_t dim, bool isOneSided) {
  Tensor all = fourierTransform(z, dim, /*isInverse=*/false);
  return isOneSided ? all.slice(dim, 0, z.size(dim) / 2 + 1) : all;
}

Results fourier(const Node &node) {
  Tensor x = node.input(0), z = toComplex(x);
  int64_t axis = node.optionalInput(2) ? node.integerInput(2)
                                       : node.integer("axis", node.opset() < 20 ? 1 : -2);
  int64_t dim = z.axis(x.axis(axis));
  bool isInverse = node.flag("inverse"), isOneSided = node.flag("onesided");
  bool givesReals = isInverse && isOneSided;
  int64_t length = node.optionalInput(1) ? node.integerInput(1)
                   : givesReals          ? 2 * (z.staticSize(dim) - 1)
                                         : z.staticSize(dim);
  need(length > 0 && length <= INT32_MAX, "a positive length, not ", length);
  z = padDim(z, dim, 0, (givesReals ? length / 2 + 1 : length) - z.size(dim));
  if (!isInverse)
    return toParts(spectrum(z, dim, isOneSided), x.element());
  if (givesReals)
    return realSignalOf(z, dim, length).unsqueeze(-1).to(x.element());
  return toParts(fourierTransform(z, dim, /*isInverse=*/true), x.element());
}

Results shortTimeFourier(const Node &node) {
  Tensor x = node.input(0), window = node.optionalInput(2);
  Tensor z = toComplex(x.rank() == 2 ? x.unsqueeze(2) : x).expectRank(2);
  int64_t step = node.integerInput(1);
  Size length = node.optionalInput(3) ? node.integerInput(3) : window ? window.size(0) : z.size(1);
  need(step > 0 && step <= INT32_MAX && demand(length > 0) && demand(length <= z.size(1)),
       "a positive step, and frames that fit in the signal");
  Tensor frames = node.b.windows(z, {1, length}, {1, step}, {1, 1}).squeeze(2);
  if (window)
    frames = frames * makeComplex(floatsOf(window).reshape(length), 0);
  return toParts(spectrum(frames, 2, node.flag("onesided", true)), x.element());
}

Type outputType(const Node &node) {
  return node.type("output_datatype") ? node.type("output_datatype") : node.b.builder.getF32Type();
}

/// The sum of `weights[k] * cos(2 pi k n / period)`.
Tensor cosineWindow(const Node &node, ArrayRef<double> weights) {
  Size count = node.b.countIn(node.input(0));
  Tensor index = node.b.iota(count, 0, node.b.builder.getF64Type());
  Tensor angle = index * (2 * std::numbers::pi) /
                 sizeLike(index, node.flag("periodic", true) ? count : count - 1);
  Tensor sum = scalarLike(index, 0);
  for (auto [multiple, weight] : llvm::enumerate(weights))
    sum = sum + cos(angle * double(multiple)) * weight;
  return sum.to(outputType(node));
}

Results hann(const Node &node) { return cosineWindow(node, {0.5, -0.5}); }
Results blackman(const Node &node) { return cosineWindow(node, {0.42, -0.5, 0.08}); }
Results hamming(const Node &node) {
  double alpha = node.opset() < 29 ? 25.0 / 46 : 0.54;
  return cosineWindow(node, {node.real("alpha", alpha), -node.real("beta", 1 - alpha)});
}

/// A triangle over the frequencies for each band. Its corners are evenly spaced in mels.
Results melWeights(const Node &node) {
  Converter &b = node.b;
  int64_t bands = node.integerInput(0), length = node.integerInput(1);
  need(bands > 0 && length > 0 && bands < INT32_MAX && length < INT32_MAX, "positive counts");
  Type f64 = b.builder.getF64Type();
  constexpr double breakHertz = 700;
  // The mel scale is this, times a factor that cancels.
  auto pitch = [&](size_t input) { return log1p(node.scalarInput(input).to(f64) / breakHertz); };
  Tensor pitches =
      pitch(3) + b.iota(bands + 2, 0, f64) * ((pitch(4) - pitch(3)) / double(bands + 2));
  Tensor corners =
      floor(expm1(pitches) * breakHertz * double(length + 1) / node.scalarInput(2).to(f64));
  Tensor left = corners.slice(0, 0, bands), peak = corners.slice(0, 1, bands + 1);
  Tensor right = corners.slice(0, 2, bands + 2), bin = b.iota({length / 2 + 1, 1}, 0, f64);
  Tensor slope = where(bin < peak, (bin - left) / (peak - left), (right - bin) / (right - peak));
  return where(equal(bin, peak), 1, maximum(slope, 0)).to(outputType(node));
}

} // namespace

Rules signalRules() {
  return {
      {"DFT", fourier},           {"STFT", shortTimeFourier},   {"HannWindow", hann},
      {"HammingWindow", hamming}, {"BlackmanWindow", blackman}, {"MelWeightMatrix", melWeights},
  };
}

} // namespace tenon::onnx
