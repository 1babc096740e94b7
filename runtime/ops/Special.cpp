#include "runtime/ops/Special.h"

#include <array>
#include <cmath>
#include <limits>
#include <numbers>

namespace tenon::runtime {
namespace {

using Real = long double;

constexpr Real notANumber = std::numeric_limits<Real>::quiet_NaN();
constexpr Real infinity = std::numeric_limits<Real>::infinity();
constexpr Real epsilon = std::numeric_limits<Real>::epsilon();
constexpr Real pi = std::numbers::pi_v<Real>;

/// B2, B4, B6...
constexpr std::array bernoulli = {1.0L / 6,       -1.0L / 30,       1.0L / 42,      -1.0L / 30,
                                  5.0L / 66,      -691.0L / 2730,   7.0L / 6,       -3617.0L / 510,
                                  43867.0L / 798, -174611.0L / 330, 854513.0L / 138};

/// From here on, the asymptotic series in these numbers reach the precision of `Real`.
constexpr Real large = 20;

bool isInteger(Real x) { return x == std::floor(x); }
bool isEven(Real x) { return std::fmod(x, 2) == 0; }

} // namespace

Real digamma(Real x) {
  if (x <= 0) {
    Real fraction = std::remainder(x, 1);
    return isInteger(x) ? notANumber : digamma(1 - x) - pi / std::tan(pi * fraction);
  }
  // Near the positive root the sums below cancel, so use the Taylor series about it.
  constexpr Real root = 0x1.762d86356be3fp+0L, rootRest = 9.5499954299656977151841993e-17L;
  Real sum = 0;
  if (Real offset = x - root - rootRest; std::abs(offset) < 0.05L) {
    for (int order = 14; order > 0; --order)
      sum = (zeta(order + 1, root + rootRest) - sum) * offset;
    return sum;
  }
  while (x < large)
    sum -= 1 / x++;
  Real power = 1, order = 0;
  for (Real number : bernoulli) {
    power /= x * x;
    order += 2;
    sum -= number / order * power;
  }
  return std::log(x) - 0.5L / x + sum;
}

Real zeta(Real s, Real q) {
  if (std::isnan(q) || !(s > 1))
    return s == 1 ? infinity : notANumber;
  if (q <= 0) {
    if (isInteger(q) || !isInteger(s))
      return isEven(s) ? infinity : notANumber;
    Real fraction = q - std::floor(q), sign = isEven(s) ? 1 : -1;
    return zeta(s, fraction) + sign * zeta(s, std::ceil(q) - q) - sign * zeta(s, 1 - q);
  }
  Real sum = 0, term = std::pow(q, -s);
  while (q < large + s && term > sum * epsilon) {
    sum += term;
    term = std::pow(++q, -s);
  }
  if (q < large + s || term == 0)
    return sum;
  // The Euler-Maclaurin formula gives the rest.
  sum += term * (q / (s - 1) + 0.5L);
  term *= s / (2 * q);
  Real order = 2;
  for (Real number : bernoulli) {
    sum += number * term;
    term *= (s + order - 1) * (s + order) / ((order + 1) * (order + 2) * q * q);
    order += 2;
  }
  return sum;
}

Real polygamma(Real n, Real x) {
  if (n < 0 || !isInteger(n))
    return notANumber;
  return n == 0 ? digamma(x) : (isEven(n) ? -1 : 1) * std::tgamma(n + 1) * zeta(n + 1, x);
}

Real besselI1e(Real x) {
  Real size = std::abs(x), sum = 0, term = 1;
  bool isSmall = size < 30; // A power series, or else an asymptotic one.
  for (int k = 1; std::abs(term) > sum * epsilon; ++k) {
    sum += term;
    term *= isSmall ? x * x / (4 * k * (k + 1)) : ((2 * k - 1) * (2 * k - 1) - 4) / (8 * k * size);
  }
  return std::copysign(sum * (isSmall ? size / 2 * std::exp(-size) : 1 / std::sqrt(2 * pi * size)),
                       x);
}

} // namespace tenon::runtime
