#include "runtime/ops/linear_algebra/Problem.h"

#include <bit>
#include <kissfft/kissfft.hh>
#include <memory>
#include <mutex>
#include <numbers>

namespace tenon::runtime::algebra {
namespace {

/// The lengths that kissfft has butterflies for. For others it takes quadratic time, and writes to
/// its plan, which concurrent runs share.
bool isSmooth(Index length) {
  for (Index factor : {2, 3, 5})
    while (length % factor == 0)
      length /= factor;
  return length == 1;
}

/// Bluestein's algorithm: a transform of any length as a convolution of a smooth one.
class ChirpTransform {
public:
  ChirpTransform(Index length, bool inverse)
      : size(std::bit_ceil<size_t>(2 * length - 1)), plan(size, false), chirp(length),
        filter(size) {
    Vector<Complex> taps = Vector<Complex>::Zero(size);
    for (Index i = 0; i < length; ++i) {
      auto phase = double(__int128(i) * i % (2 * length)) / double(length);
      chirp[i] = std::polar(1.0, (inverse ? phase : -phase) * std::numbers::pi);
      taps[i] = taps[(size - i) % size] = std::conj(chirp[i]) / double(size);
    }
    plan.transform(taps.data(), filter.data());
  }

  void transform(const Complex *input, Complex *output) const {
    Vector<Complex> signal = Vector<Complex>::Zero(size), spectrum(size);
    for (Index i = 0; i < chirp.size(); ++i)
      signal[i] = input[i] * chirp[i];
    plan.transform(signal.data(), spectrum.data());
    // Between two conjugations, the forward transform is the inverse one.
    spectrum = spectrum.cwiseProduct(filter).conjugate();
    plan.transform(spectrum.data(), signal.data());
    for (Index i = 0; i < chirp.size(); ++i)
      output[i] = std::conj(signal[i]) * chirp[i];
  }

private:
  Index size;
  kissfft<double> plan;
  Vector<Complex> chirp, filter;
};

template <class Plan>
Solver solverWith(Index length, bool inverse) {
  // Made by the first run, which has passed the limit on memory.
  struct Lazy {
    std::once_flag once;
    std::optional<Plan> plan;
  };
  return [=, lazy = std::make_shared<Lazy>()](Problem p) {
    std::call_once(lazy->once, [&] { lazy->plan.emplace(length, inverse); });
    lazy->plan->transform(p[0].as<Complex>(), p[1].as<Complex>());
    for (Index i = 0; inverse && i < length; ++i)
      p[1].as<Complex>()[i] /= double(length);
  };
}

} // namespace

Solver makeFft(Index length, bool inverse) {
  if (length == 1)
    return [](Problem p) { *p[1].as<Complex>() = *p[0].as<Complex>(); };
  return isSmooth(length) ? solverWith<kissfft<double>>(length, inverse)
                          : solverWith<ChirpTransform>(length, inverse);
}

} // namespace tenon::runtime::algebra
