#include "runtime/ops/Eltwise.h"

namespace tenon::runtime {
namespace {

constexpr Overloads cubeRoot{[](double x) { return double(std::cbrt((long double)x)); },
                             [](Complex z) {
                               std::complex<long double> x = z;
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

using enum EltwiseOpType;

constexpr EltwiseDefinition definitions[] = {
    define<Cbrt>(cubeRoot),
    define<Log1P>(logOnePlus),
    define<Clamp, 3>([](auto x, auto low, auto high) { return minimum(maximum(x, low), high); }),
};

} // namespace

const EltwiseDefinitions unaryCompositeOps = definitions;

} // namespace tenon::runtime
