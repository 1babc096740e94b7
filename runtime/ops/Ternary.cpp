// `where` only moves bits, and is in Eltwise.cpp.
#include "runtime/ops/Eltwise.h"

#include <bit>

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

/// A result that is yet to be narrowed is rounded to odd, so that the two roundings act as one.
constexpr auto fusedMultiplyAdd = [](double x, double y, double z, Width width) {
  if (width.bits == 64)
    return std::fma(x, y, z);
  double product = x * y, sum = product + z;
  double fromZ = sum - product;
  double lost = (product - (sum - fromZ)) + (z - fromZ);
  bool isEven = (std::bit_cast<uint64_t>(sum) & 1) == 0;
  return isEven && std::abs(lost) > 0 ? std::nextafter(sum, lost * INFINITY) : sum;
};

constexpr EltwiseDefinition definitions[] = {
    define<EltwiseOpType::ApplyScale>(applyScale<false>),
    define<EltwiseOpType::ApplyScaleDoubleRound>(applyScale<true>),
    define<EltwiseOpType::Fma>(fusedMultiplyAdd),
};

} // namespace

const EltwiseDefinitions ternaryOps = wholeFamily<EltwiseFamily::Ternary, definitions>();

} // namespace tenon::runtime
