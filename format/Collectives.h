// The collectives of program.fbs by their names, as TTIR and the program dialect spell them.
#pragma once

#include "format/program_generated.h"

#include <optional>

namespace tenon {

inline constexpr int mostRanks = 1 << 16;
/// Of a module that several ranks run.
inline constexpr char ranksAttr[] = "tenon.ranks";

inline std::optional<fb::CollectiveOpType> findCollectiveOp(std::string_view name) {
  for (fb::CollectiveOpType kind : fb::EnumValuesCollectiveOpType())
    if (name == fb::EnumNameCollectiveOpType(kind))
      return kind;
  return std::nullopt;
}

} // namespace tenon
