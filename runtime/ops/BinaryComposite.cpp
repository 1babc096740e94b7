#include "runtime/ops/Eltwise.h"
#include "runtime/ops/Special.h"

namespace tenon::runtime {
namespace {

constexpr Overloads remainder{[](uint64_t x, uint64_t y) { return y == 0 ? x : x % y; },
                              [](int64_t x, int64_t y) { return y == 0    ? x
                                                                : y == -1 ? 0
                                                                          : x % y; },
                              [](double x, double y) { return std::fmod(x, y); }};

constexpr Overloads power{[]<Integer T>(T base, T exponent) {
                            if (exponent < 0 && base != 1 && base != T(-1))
                              return T{};
                            T result = 1;
                            for (uint64_t bits = exponent; bits; bits >>= 1) {
                              result = bits & 1 ? multiply(result, base) : result;
                              base = multiply(base, base);
                            }
                            return result;
                          },
                          [](double x, double y) { return std::pow(x, y); },
                          [](Complex x, Complex y) {
                            return y == 0.0 ? 1.0 : Complex(std::pow(Extended(x), Extended(y)));
                          }};

constexpr Overloads arcTangent{[](double y, double x) { return std::atan2(y, x); },
                               [](Extended y, Extended x) {
                                 Extended i(0, 1);
                                 return Complex(-i *
                                                std::log((x + i * y) / std::sqrt(x * x + y * y)));
                               }};

using enum EltwiseOpType;

constexpr EltwiseDefinition definitions[] = {
    define<Maximum>(maximum),
    define<Minimum>(minimum),
    define<Remainder>(remainder),
    define<Pow>(power),
    define<Atan2>(arcTangent),
    define<BitwiseAnd>([](uint64_t x, uint64_t y) { return x & y; }),
    define<BitwiseOr>([](uint64_t x, uint64_t y) { return x | y; }),
    define<BitwiseXor>([](uint64_t x, uint64_t y) { return x ^ y; }),
    define<LogicalLeftShift>(
        [](uint64_t x, uint64_t count) { return count < 64 ? x << count : 0; }),
    define<Zeta>([](double s, double q) { return double(zeta(s, q)); }),
    define<Polygamma>([](double n, double x) { return double(polygamma(n, x)); }),
};

} // namespace

const EltwiseDefinitions binaryCompositeOps =
    wholeFamily<EltwiseFamily::BinaryComposite, definitions>();

} // namespace tenon::runtime
