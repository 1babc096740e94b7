// Fourier transforms of several signals at once, one in each lane of a vector of f64.
#pragma once

#include "runtime/ops/linear_algebra/tuned/Matrix.h"

namespace tenon::runtime::fft {

using tuned::Index;

/// Signals in memory. Element `j` of signal `s` is number
/// `s / inner * outerStride + s % inner * innerStride + j * step`.
struct Signals {
  Index start(Index signal) const {
    return signal / inner * outerStride + signal % inner * innerStride;
  }

  void *data;
  /// Real or complex, of f32 or f64. Real results are the real parts.
  ElementType type;
  /// If less than the transform's length, they are the first half of a real signal's spectrum.
  Index length;
  Index inner, outerStride, innerStride, step;
};

/// `exp(-2 pi i k / n)`, to the last bit.
Complex rootOfUnity(Index k, Index n);

/// Cooley and Tukey's algorithm, by decimation in frequency. It works in place and depth first, so
/// all but its first passes stay in the first level of the cache.
class LaneFft {
public:
  /// A pass for a prime factor takes time in proportion to that factor.
  static constexpr Index largestFactor = 61;
  static bool suits(Index length);

  explicit LaneFft(Index length);

  /// The inverse divides by the length. `to` may be `from`.
  void transform(Index count, const Signals &from, const Signals &to, bool isInverse) const;

  /// Cuts each block of `length` points into `radix` shorter ones.
  struct Pass {
    Index length, radix;
    /// Those of order `radix`.
    std::vector<Complex> roots;
    /// For each butterfly, those of all its results but the first.
    std::vector<Complex> twiddles;
  };

  Index length;
  std::vector<Pass> passes;
  /// Where the passes leave each frequency.
  std::vector<Index> positions;
};

} // namespace tenon::runtime::fft
