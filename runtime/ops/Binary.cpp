#include "runtime/ops/Eltwise.h"

namespace tenon::runtime {
namespace {

/// What C defines for the quotients whose formula gives NaN for both parts.
Complex specialQuotient(Complex x, Complex y, Complex formula) {
  auto direction = [](Complex z) {
    auto unit = [](double part) { return std::copysign(std::isinf(part) ? 1 : 0, part); };
    return Complex(unit(z.real()), unit(z.imag()));
  };
  auto isAnyInfinite = [](Complex z) { return std::isinf(z.real()) || std::isinf(z.imag()); };
  auto areFinite = [](Complex z) { return std::isfinite(z.real()) && std::isfinite(z.imag()); };
  if (y == 0.0)
    return x * std::copysign(HUGE_VAL, y.real());
  if (isAnyInfinite(x) && areFinite(y))
    return multiply(direction(x), std::conj(y)) * HUGE_VAL;
  if (isAnyInfinite(y) && areFinite(x))
    return multiply(x, std::conj(direction(y))) * 0.0;
  return formula;
}

/// Smith's method. It is written out because the kernels must round alike.
Complex divideComplex(Complex x, Complex y) {
  // Turning both by a right angle makes the divisor's real part its greater one.
  bool isSteep = std::abs(y.real()) < std::abs(y.imag());
  double a = isSteep ? x.imag() : x.real(), b = isSteep ? -x.real() : x.imag();
  double c = isSteep ? y.imag() : y.real(), d = isSteep ? -y.real() : y.imag();
  // The scale keeps the sums from overflowing, and the products from losing digits.
  double most = std::abs(a) + std::abs(b) + std::abs(c);
  bool isTiny = std::abs(c) < 0x1p-900 && most < 0x1p800;
  double scale = most > 0x1p1022 ? 0.25 : isTiny ? 0x1p200 : 1;
  double ratio = d / c;
  double divisor = c * scale + d * scale * ratio;
  Complex quotient((a * scale + b * scale * ratio) / divisor,
                   (b * scale - a * scale * ratio) / divisor);
  bool isLost = std::isnan(quotient.real()) && std::isnan(quotient.imag());
  return isLost ? specialQuotient(x, y, quotient) : quotient;
}

constexpr Overloads divide{[](uint64_t x, uint64_t y) { return y == 0 ? ~uint64_t{} : x / y; },
                           [](int64_t x, int64_t y) {
                             return y == 0 ? -1 : y == -1 ? multiply(x, y) : x / y;
                           },
                           [](double x, double y) { return x / y; },
                           [](Complex x, Complex y) { return divideComplex(x, y); }};

constexpr auto shiftRightLogical = [](uint64_t x, uint64_t count, Width width) {
  return count < uint64_t(width.bits) ? width.trim(x) >> count : 0;
};

constexpr auto shiftRightArithmetic = [](uint64_t x, uint64_t count, Width width) {
  return width.extend(x) >> std::min<uint64_t>(count, 63);
};

constexpr EltwiseDefinition definitions[] = {
    define<EltwiseOpType::Add>(add),
    define<EltwiseOpType::Subtract>(subtract),
    define<EltwiseOpType::Multiply>(multiply),
    define<EltwiseOpType::Div>(divide),
    define<EltwiseOpType::Eq>([](auto x, auto y) { return x == y; }),
    define<EltwiseOpType::Ne>([](auto x, auto y) { return x != y; }),
    define<EltwiseOpType::Lt>(less),
    define<EltwiseOpType::Le>([](auto x, auto y) { return less(x, y) || x == y; }),
    define<EltwiseOpType::Gt>([](auto x, auto y) { return less(y, x); }),
    define<EltwiseOpType::Ge>([](auto x, auto y) { return less(y, x) || x == y; }),
    define<EltwiseOpType::LogicalRightShift>(shiftRightLogical),
    define<EltwiseOpType::RightShift>(shiftRightArithmetic),
    define<EltwiseOpType::Complex>([](double x, double y) { return Complex(x, y); }),
};

} // namespace

const EltwiseDefinitions binaryOps = wholeFamily<EltwiseFamily::Binary, definitions>();

} // namespace tenon::runtime
