#include "runtime/ops/Eltwise.h"

namespace tenon::runtime {
namespace {

constexpr Overloads divide{[](uint64_t x, uint64_t y) { return y == 0 ? ~uint64_t{} : x / y; },
                           [](int64_t x, int64_t y) {
                             return y == 0 ? -1 : y == -1 ? multiply(x, y) : x / y;
                           },
                           []<class T>(T x, T y) { return x / y; }};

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
