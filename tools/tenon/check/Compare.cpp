#include "base/Elements.h"
#include "base/Strided.h"
#include "tools/tenon/Values.h"
#include "tools/tenon/check/Expectation.h"

namespace tenon::cli {

using namespace base;

namespace {

/// A real element, or one part of a complex one.
struct Number {
  double value;
  /// Neighbouring values of the type are 1 apart, and both zeros are 0.
  __int128 rank;
};

Number numberAt(const Tensor &tensor, ElementType type, int64_t index) {
  const std::byte *bytes = elementAt(tensor.data(), type, index);
  const ElementInfo &element = info(type);
  if (!element.isFloat())
    return {0, element.isSigned() ? __int128(load<int64_t>(type, bytes))
                                  : __int128(load<uint64_t>(type, bytes))};
  uint64_t bits = 0;
  std::memcpy(&bits, bytes, element.bytes());
  __int128 magnitude = bits % (uint64_t{1} << (element.exponentBits + element.mantissaBits));
  auto value = load<double>(type, bytes);
  return {value, value < 0 ? -magnitude : magnitude};
}

uint64_t ulpsBetween(Number x, Number y) {
  if (std::isfinite(x.value) && std::isfinite(y.value))
    return x.rank < y.rank ? y.rank - x.rank : x.rank - y.rank;
  return x.value == y.value || (std::isnan(x.value) && std::isnan(y.value)) ? 0 : UINT64_MAX;
}

} // namespace

void Expectation::verify(const Tensor &actual, const Tensor &expected) const {
  if (actual.type != expected.type)
    fail(subject, ": got a ", actual.type.str(), ", expected a ", expected.type.str());
  ElementType type = actual.type.element;
  int parts = info(type).isComplex() ? 2 : 1;
  if (parts == 2)
    type = type == ElementType::C64 ? ElementType::F32 : ElementType::F64;

  for (int64_t i = 0, size = actual.type.size(); i < size; ++i) {
    bool holds = true;
    uint64_t farthest = 0;
    for (int64_t part = i * parts; part < (i + 1) * parts; ++part) {
      Number x = numberAt(actual, type, part), y = numberAt(expected, type, part);
      uint64_t ulps = ulpsBetween(x, y);
      farthest = std::max(farthest, ulps);
      if (rule == Equal || isIntegral(type))
        holds &= ulps == 0 && !std::isnan(x.value);
      else if (rule == WithinTolerance)
        holds &= ulps == 0 || std::abs(x.value - y.value) <= tolerance;
      else
        holds = fewestUlps <= farthest && farthest <= mostUlps;
    }
    if (!holds)
      fail(subject, ": element ", formatIndex(actual.type.shape, i), " is ",
           formatElement(actual, i), ", expected ", formatElement(expected, i),
           rule == WithinUlps && farthest != UINT64_MAX ? join(", ", farthest, " ULP away") : "");
  }
}

} // namespace tenon::cli
