#include "runtime/ops/Eltwise.h"

#include <bit>

namespace tenon::runtime {
namespace {

constexpr Overloads negate{[]<Integer T>(T x) { return subtract(T{}, x); },
                           []<class T>(T x) { return -x; }};

constexpr Overloads absolute{[]<Integer T>(T x) { return x < 0 ? negate(x) : x; },
                             []<class T>(T x) { return std::abs(x); }};

constexpr Overloads sign{[]<Integer T>(T x) { return T((x > 0) - (x < 0)); },
                         [](double x) { return x == 0 || std::isnan(x) ? x : std::copysign(1, x); },
                         [](Complex x) {
                           if (std::isnan(x.real()) || std::isnan(x.imag()))
                             return Complex(NAN, NAN);
                           return x == 0.0 ? x : Complex(Extended(x) / std::abs(Extended(x)));
                         }};

constexpr Overloads square{[](Complex z) {
                             long double x = z.real(), y = z.imag();
                             return Complex(Extended((x - y) * (x + y), 2 * x * y));
                           },
                           []<class T>(T x) { return multiply(x, x); }};

constexpr Overloads expMinusOne{[](double x) { return std::expm1(x); },
                                [](Complex z) {
                                  long double x = z.real(), y = z.imag(), half = std::sin(y / 2);
                                  return Complex(std::expm1(x) * std::cos(y) - 2 * half * half,
                                                 y == 0 ? y : std::exp(x) * std::sin(y));
                                }};

constexpr auto sigmoid = []<class T>(T x) {
  // The second form cannot overflow on its way to a subnormal result.
  return std::real(x) >= 0 ? 1.0 / (1.0 + std::exp(-x)) : std::exp(x) / (1.0 + std::exp(x));
};

using enum EltwiseOpType;

constexpr EltwiseDefinition definitions[] = {
    define<Abs>(absolute),
    define<Neg>(negate),
    define<Sign>(sign),
    define<Ceil>([](double x) { return std::ceil(x); }),
    define<Floor>([](double x) { return std::floor(x); }),
    define<Round>([](double x) { return std::nearbyint(x); }),
    define<RoundAway>([](double x) { return std::round(x); }),
    define<Square>(square),
    define<Sqrt>([](auto x) { return std::sqrt(x); }),
    define<Rsqrt>([](auto x) { return 1.0 / std::sqrt(x); }),
    define<Exp>([](auto x) { return std::exp(x); }),
    define<Expm1>(expMinusOne),
    define<Log>([](auto x) { return std::log(x); }),
    define<Sigmoid>(sigmoid),
    define<Tanh>([](auto x) { return std::tanh(x); }),
    define<Sin>([](auto x) { return std::sin(x); }),
    define<Cos>([](auto x) { return std::cos(x); }),
    define<Tan>([](auto x) { return std::tan(x); }),
    define<Erf>([](double x) { return std::erf(x); }),
    define<Erfc>([](double x) { return std::erfc(x); }),
    define<Isfinite>([](double x) { return std::isfinite(x); }),
    define<BitwiseNot>([](uint64_t x, Width width) { return width.trim(~x); }),
    define<Popcount>([](uint64_t x, Width width) { return std::popcount(width.trim(x)); }),
    define<LeadingZeros>([](uint64_t x, Width w) { return w.bits - std::bit_width(w.trim(x)); }),
    define<Real>([](auto x) { return std::real(x); }),
    define<Imag>([](auto x) { return std::imag(x); }),
    define<Typecast>([](auto x) { return x; }),
    define<Acos>([](auto x) { return std::acos(x); }),
    define<Asin>([](auto x) { return std::asin(x); }),
    define<Atan>([](auto x) { return std::atan(x); }),
};

} // namespace

const EltwiseDefinitions unaryOps = wholeFamily<EltwiseFamily::Unary, definitions>();

} // namespace tenon::runtime
