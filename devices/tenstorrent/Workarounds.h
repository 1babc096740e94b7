// The defects of TT-NN that Tenon works around.
#pragma once

#include <span>
#include <string>
#include <vector>

namespace tenon::device {

struct Call;

struct Workaround {
  std::string_view name, reason, issue, versions;
  /// Whether the call would meet the defect. If this is null, the calls that do are those for which
  /// format/elementwise.toml lists the workaround.
  bool (*isNeededBy)(const Call &call) = nullptr;
  /// Rewrites the call; false if the device has no way round. If this is null, it never has one.
  /// The host then runs the command.
  bool (*rewrite)(Call &call) = nullptr;
};

std::span<const Workaround> workarounds();

/// The names of workarounds that are turned off.
using Disabled = std::vector<std::string>;
void requireKnown(const Disabled &disabled);

/// Applies each workaround that `call` needs, in order, until one leaves it to the host.
void applyWorkarounds(Call &call, const Disabled &disabled);

} // namespace tenon::device
