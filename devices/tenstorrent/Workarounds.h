// The defects of TT-NN that Tenon works around.
#pragma once

#include "devices/tenstorrent/Release.h"

#include <span>
#include <string>
#include <vector>

namespace tenon::device {

struct Call;

/// The names of workarounds that are turned off.
using Disabled = std::vector<std::string>;
void requireKnown(const Disabled &disabled);

struct Workaround {
  std::string_view name, reason;
  /// The numbers of tt-metal's issues about it.
  std::string_view issues;
  /// The last release that is known or assumed to have the defect.
  Release last;
  /// Whether the call would meet the defect. If this is null, the calls that do are those for which
  /// format/elementwise.toml lists the workaround.
  bool (*isNeededBy)(const Call &call);
  /// Rewrites the call; false if the device has no way round, and so declines the command.
  bool (*rewrite)(Call &call);

  /// Such as `up to 0.59`.
  std::string releases() const;
};

std::span<const Workaround> workarounds();

/// What decides the call that a command becomes.
struct Setup {
  bool uses(const Workaround &workaround) const;
  /// Of those that it uses.
  std::vector<std::string> workaroundNames() const;

  Release release;
  Disabled disabled;
};

/// Applies each workaround that `call` needs, in order, until one replaces or declines it.
void applyWorkarounds(Call &call, const Setup &setup);

} // namespace tenon::device
