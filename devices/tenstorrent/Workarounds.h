// The defects of TT-NN that Tenon works around. No other file knows of any.
#pragma once

#include <span>
#include <string>
#include <vector>

namespace tenon::device {

struct Call;

struct Workaround {
  std::string_view name, reason, issue, versions;
  /// Changes the call if it would meet the defect, and says whether it did.
  bool (*apply)(Call &call);
};

std::span<const Workaround> workarounds();

/// The names of workarounds that are turned off.
using Disabled = std::vector<std::string>;
void requireKnown(const Disabled &disabled);

} // namespace tenon::device
