#include "devices/tenstorrent/Release.h"

#include "base/Error.h"

#include <algorithm>
#include <sstream>

namespace tenon::device {

using namespace base;

Release Release::parse(std::string_view text) {
  std::istringstream in{std::string(text)};
  Release release;
  char dot = 0;
  if (!(in >> release.major >> dot >> release.minor) || dot != '.' || release.major < 0 ||
      release.minor < 0)
    fail("`", text, "` is not a release of TT-NN, such as ", testedReleases.back().str());
  return release;
}

std::string Release::str() const { return join(major, '.', minor); }

std::string warningAbout(Release release) {
  if (std::ranges::find(testedReleases, release) != testedReleases.end())
    return "";
  static_assert(testedReleases.size() == 2);
  return join("TT-NN ", release.str(), " has not been tested with Tenon; ",
              testedReleases.front().str(), " and ", testedReleases.back().str(), " have");
}

} // namespace tenon::device
