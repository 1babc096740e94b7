// The functions of TT-NN that run elementwise ops: the `device` column of format/elementwise.toml.
#pragma once

#include "format/Elementwise.h"

#include <algorithm>

namespace tenon::device {

struct ElementwiseFunction {
  EltwiseOpType kind;
  /// The element types of the operands that it is used for.
  std::string_view types;
  std::string_view name;
  std::string_view workarounds;
};

inline constexpr auto elementwiseFunctions = std::to_array<ElementwiseFunction>({
#include "format/DeviceElementwise.inc"
});

/// Whether `holds` for any word of a list that spaces separate, such as `types` and `workarounds`.
template <class Predicate>
constexpr bool anyWord(std::string_view words, Predicate holds) {
  for (size_t begin = 0; begin < words.size();) {
    size_t end = std::min(words.find(' ', begin), words.size());
    if (holds(words.substr(begin, end - begin)))
      return true;
    begin = end + 1;
  }
  return false;
}

constexpr bool isAmong(std::string_view word, std::string_view words) {
  return anyWord(words, [&](std::string_view each) { return each == word; });
}

} // namespace tenon::device
