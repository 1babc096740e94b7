// `where` only moves bits, and is in Eltwise.cpp.
#include "runtime/ops/Eltwise.h"

namespace tenon::runtime {
namespace {

template <bool doubleRound>
constexpr auto applyScale = [](int64_t value, int64_t multiplier, int64_t shift) {
  shift &= 63;
  int64_t product = multiply(value, multiplier), half = uint64_t{1} << shift >> 1;
  if (doubleRound && shift > 31)
    half += product < 0 ? -(1 << 30) : 1 << 30;
  return add(product, half) >> shift;
};

constexpr EltwiseDefinition definitions[] = {
    define<EltwiseOpType::ApplyScale>(applyScale<false>),
    define<EltwiseOpType::ApplyScaleDoubleRound>(applyScale<true>),
};

} // namespace

const EltwiseDefinitions ternaryOps = wholeFamily<EltwiseFamily::Ternary, definitions>();

} // namespace tenon::runtime
