// The rows of elementwise.toml, which explains the columns.
#pragma once

#include "format/ElementType.h"
#include "format/elementwise_generated.h"

namespace tenon {

using fb::EltwiseOpType;

enum class EltwiseFamily : uint8_t { Unary, UnaryComposite, Binary, BinaryComposite, Ternary };
enum class EltwiseResult : uint8_t { Same, Bool, Real, Complex, Any };

struct EltwiseInfo {
  EltwiseOpType kind;
  std::string_view ttirName;
  std::string_view ttnnName;
  EltwiseFamily family;
  unsigned arity;
  std::string_view types;
  EltwiseResult result;
  bool onDevice;

  constexpr bool accepts(ElementType type) const {
    return types.find(static_cast<char>(info(type).typeClass)) != std::string_view::npos;
  }
};

/// Indexed by EltwiseOpType.
inline constexpr auto eltwiseOps = std::to_array<EltwiseInfo>({
#include "format/Elementwise.inc"
});

constexpr const EltwiseInfo &info(EltwiseOpType kind) {
  return eltwiseOps[static_cast<size_t>(kind)];
}

} // namespace tenon
