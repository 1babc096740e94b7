#include "base/Elements.h"

#include <algorithm>
#include <bit>
#include <cmath>

namespace tenon::base {
namespace {

constexpr double infinity = std::numeric_limits<double>::infinity();
constexpr double notANumber = std::numeric_limits<double>::quiet_NaN();

double powerOfTwo(int exponent) { return std::bit_cast<double>(uint64_t(exponent + 1023) << 52); }

/// The encoding of a float narrower than f32.
class SmallFloat {
public:
  explicit SmallFloat(const ElementInfo &format)
      : format(format), magnitudes((1 << (format.exponentBits + format.mantissaBits)) - 1),
        sign(format.mantissaBits ? magnitudes + 1 : 0), one(1 << format.mantissaBits),
        largest(format.nonFinite == NonFinite::Ieee         ? magnitudes - one
                : format.nonFinite == NonFinite::NanAllOnes ? magnitudes - 1
                                                            : magnitudes) {}

  double greatest() const { return decode(largest); }

  double decode(int bits) const {
    int magnitude = bits & magnitudes, exponent = magnitude >> format.mantissaBits;
    double value = 0;
    if (magnitude > largest)
      value = format.nonFinite == NonFinite::Ieee && magnitude % one == 0 ? infinity : notANumber;
    else if (format.nonFinite == NonFinite::NanNegativeZero && bits == sign)
      return notANumber;
    else if (exponent == 0 && sign)
      value = magnitude * powerOfTwo(1 - format.bias - format.mantissaBits);
    else
      value = (one | (magnitude & (one - 1))) *
              powerOfTwo(exponent - format.bias - format.mantissaBits);
    return bits & sign ? -value : value;
  }

  int encode(double value) const {
    int negative = std::signbit(value) ? sign : 0;
    if (std::isnan(value) || (!sign && value <= 0))
      return nan(negative);
    // Scaling makes the last place a unit, which the hardware rounds to; a carry out of the
    // mantissa lands in the exponent by itself.
    double size = std::min(std::abs(value), 0x1p200);
    int exponent =
        std::max(int(std::bit_cast<uint64_t>(size) >> 52) - 1023, (sign ? 1 : 0) - format.bias);
    int units = std::lrint(size * powerOfTwo(format.mantissaBits - exponent));
    int magnitude = std::max((exponent + format.bias - 1) * one + units, 0);
    if (magnitude > largest)
      return format.nonFinite == NonFinite::Ieee   ? negative | (largest + 1)
             : format.nonFinite == NonFinite::None ? negative | largest
                                                   : nan(negative);
    if (magnitude == 0 && format.nonFinite == NonFinite::NanNegativeZero)
      return 0;
    return negative | magnitude;
  }

private:
  int nan(int negative) const {
    switch (format.nonFinite) {
    case NonFinite::Ieee:
      return negative | (largest + 1) | one / 2;
    case NonFinite::NanAllOnes:
      return negative | magnitudes;
    case NonFinite::NanNegativeZero:
      return sign;
    default:
      return 0;
    }
  }

  ElementInfo format;
  int magnitudes; // A mask.
  int sign;       // A mask; 0 for the one format that has only positive powers of two.
  int one;        // The leading bit of a normal number's significand.
  int largest;    // The largest finite magnitude.
};

template <class From, class To, class Convert>
void each(const void *from, int64_t count, void *to, Convert convert) {
  for (int64_t i = 0; i < count; ++i)
    static_cast<To *>(to)[i] = To(convert(static_cast<const From *>(from)[i]));
}

template <class Body>
void withStorage(const ElementInfo &element, Body body) {
  switch (element.bytes()) {
  case 1:
    return body(uint8_t{});
  case 2:
    return body(uint16_t{});
  case 4:
    return body(uint32_t{});
  default:
    return body(uint64_t{});
  }
}

/// A double that rounds to any narrower float as `value` itself does. Rounding an integer of more
/// than 53 bits to the nearest double could land on a tie, so the lost bits are kept as one.
template <class Wide>
double beforeRounding(Wide value) {
  if constexpr (std::integral<Wide>) {
    constexpr Wide lost = 0x7ff;
    if (std::abs(double(value)) >= 0x1p53 && (value & lost))
      value = (value & ~lost) | (lost + 1);
  }
  return double(std::real(value));
}

template <class Integer>
uint64_t saturate(double value, std::pair<Integer, Integer> range) {
  return std::isnan(value)               ? 0
         : value <= double(range.first)  ? range.first
         : value >= double(range.second) ? range.second
                                         : Integer(value);
}

template <class Wide>
void narrowToInteger(const Wide *from, int64_t count, ElementType type, void *to) {
  const ElementInfo &element = info(type);
  uint64_t mask = ~uint64_t{} >> (64 - element.bits);
  std::pair<int64_t, int64_t> signedRange = rangeOf<int64_t>(type);
  withStorage(element, [&]<class Stored>(Stored) {
    each<Wide, Stored>(from, count, to, [&](Wide value) -> uint64_t {
      if constexpr (std::integral<Wide>)
        return value & mask;
      else if (element.isSigned())
        return saturate(std::real(value), signedRange) & mask;
      else
        return saturate<uint64_t>(std::real(value), {0, mask});
    });
  });
}

} // namespace

void widen(ElementType type, const void *from, int64_t count, void *to) {
  const ElementInfo &element = info(type);
  int unused = 64 - element.bits;
  if (type == ElementType::F32 || type == ElementType::C64)
    each<float, double>(from, count * element.bytes() / 4, to, std::identity());
  else if (type == ElementType::F64 || type == ElementType::C128)
    each<double, double>(from, count * element.bytes() / 8, to, std::identity());
  else if (element.isBool())
    each<uint8_t, uint64_t>(from, count, to, [](uint8_t bits) { return bits != 0; });
  else
    withStorage(element, [&]<class Stored>(Stored) {
      if (element.isFloat())
        each<Stored, double>(from, count, to, [format = SmallFloat(element)](int bits) {
          return format.decode(bits);
        });
      else if (element.isSigned())
        each<Stored, int64_t>(from, count, to,
                              [=](uint64_t bits) { return int64_t(bits << unused) >> unused; });
      else
        each<Stored, uint64_t>(from, count, to,
                               [=](uint64_t bits) { return bits << unused >> unused; });
    });
}

template <class Wide>
void narrow(const Wide *from, int64_t count, ElementType type, void *to) {
  auto encode = [&]<class Stored>(Stored) {
    each<Wide, Stored>(from, count, to, [format = SmallFloat(info(type))](Wide value) {
      return format.encode(beforeRounding(value));
    });
  };
  switch (type) {
  case ElementType::Bool:
    return each<Wide, bool>(from, count, to, [](Wide x) { return std::real(x) != 0; });
  case ElementType::F32:
    return each<Wide, float>(from, count, to, [](Wide x) { return beforeRounding(x); });
  case ElementType::F64:
    return each<Wide, double>(from, count, to, [](Wide x) { return std::real(x); });
  case ElementType::C64:
    return each<Wide, std::complex<float>>(
        from, count, to, [](Wide x) { return Complex(beforeRounding(x), std::imag(x)); });
  case ElementType::C128:
    return each<Wide, Complex>(from, count, to, std::identity());
  default:
    if (!info(type).isFloat())
      return narrowToInteger(from, count, type, to);
    return info(type).bytes() == 1 ? encode(uint8_t{}) : encode(uint16_t{});
  }
}

void cast(ElementType fromType, const void *from, int64_t count, ElementType toType, void *to) {
  withWideType(fromType, [&]<class Wide>(Wide) {
    Chunk wide;
    for (int64_t at = 0; at < count; at += chunkSize) {
      int64_t length = std::min(chunkSize, count - at);
      widen(fromType, static_cast<const std::byte *>(from) + at * info(fromType).bytes(), length,
            wide.bytes);
      narrow(wide.as<Wide>(), length, toType,
             static_cast<std::byte *>(to) + at * info(toType).bytes());
    }
  });
}

template <class Wide>
std::pair<Wide, Wide> rangeOf(ElementType type) {
  const ElementInfo &element = info(type);
  if constexpr (std::integral<Wide>) {
    using Limits = std::numeric_limits<Wide>;
    return {Limits::min() >> (64 - element.bits), Limits::max() >> (64 - element.bits)};
  } else if constexpr (std::same_as<Wide, Complex>) {
    return {{-infinity, -infinity}, {infinity, infinity}};
  } else {
    double limit = element.nonFinite == NonFinite::Ieee ? infinity : SmallFloat(element).greatest();
    return {element.mantissaBits ? -limit : 1 / limit, limit};
  }
}

template void narrow(const int64_t *, int64_t, ElementType, void *);
template void narrow(const uint64_t *, int64_t, ElementType, void *);
template void narrow(const double *, int64_t, ElementType, void *);
template void narrow(const Complex *, int64_t, ElementType, void *);
template std::pair<int64_t, int64_t> rangeOf(ElementType);
template std::pair<uint64_t, uint64_t> rangeOf(ElementType);
template std::pair<double, double> rangeOf(ElementType);
template std::pair<Complex, Complex> rangeOf(ElementType);

} // namespace tenon::base
