#include "runtime/ops/Eltwise.h"
#include "runtime/ops/Special.h"

#include <numbers>

namespace tenon::runtime {
namespace {

constexpr Overloads cubeRoot{[](double x) { return double(std::cbrt((long double)x)); },
                             [](Complex z) {
                               Extended x = z;
                               long double size = std::cbrt(std::abs(x)), angle = std::arg(x) / 3;
                               return Complex(size * std::cos(angle),
                                              angle == 0 ? angle : size * std::sin(angle));
                             }};

constexpr Overloads logOnePlus{[](double x) { return std::log1p(x); },
                               [](Complex z) {
                                 long double x = z.real(), y = z.imag();
                                 // Near 0, adding 1 would round x away.
                                 long double real = std::abs(z) < 0.5
                                                        ? std::log1p(x * (2 + x) + y * y) / 2
                                                        : std::log(std::complex(1 + x, y)).real();
                                 return Complex(real, std::atan2(y, 1 + x));
                               }};

constexpr auto logGamma = [](double x) {
  int sign = 0; // std::lgamma would write it to a global.
  return double(lgammal_r(x, &sign));
};

constexpr long double ln2 = std::numbers::ln2_v<long double>;

constexpr Overloads powerOfTwo{[](double x) { return std::exp2(x); },
                               [](Complex z) { return Complex(std::exp(Extended(z) * ln2)); }};

constexpr Overloads binaryLog{[](double x) { return std::log2(x); },
                              [](Complex z) { return Complex(std::log(Extended(z)) / ln2); }};

using enum EltwiseOpType;

constexpr EltwiseDefinition definitions[] = {
    define<Cbrt>(cubeRoot),
    define<Log1P>(logOnePlus),
    define<Clamp, 3>([](auto x, auto low, auto high) { return minimum(maximum(x, low), high); }),
    define<Cosh>([](auto x) { return std::cosh(x); }),
    define<Sinh>([](auto x) { return std::sinh(x); }),
    define<Acosh>([](auto x) { return std::acosh(x); }),
    define<Asinh>([](auto x) { return std::asinh(x); }),
    define<Atanh>([](auto x) { return std::atanh(x); }),
    define<Lgamma>(logGamma),
    define<Digamma>([](double x) { return double(digamma(x)); }),
    define<BesselI1E>([](double x) { return double(besselI1e(x)); }),
    define<Exp2>(powerOfTwo),
    define<Log2>(binaryLog),
};

} // namespace

const EltwiseDefinitions unaryCompositeOps =
    wholeFamily<EltwiseFamily::UnaryComposite, definitions>();

} // namespace tenon::runtime
