// Which release of TT-NN a program is for.
#pragma once

#include <array>
#include <string>

namespace tenon::device {

/// Patch releases count as the same.
struct Release {
  /// From text such as `0.81.1`. Throws if it is none.
  static Release parse(std::string_view text);
  std::string str() const;
  auto operator<=>(const Release &) const = default;

  int major = 0, minor = 0;
};

/// Oldest first. docs/tenstorrent.md says what ran on each.
inline constexpr std::array testedReleases = {Release{0, 59}, Release{0, 81}};

/// A warning that names the tested releases, or nothing if this is one of them.
std::string warningAbout(Release release);

} // namespace tenon::device
