// How a program lies in the cache's folder. Each large weight is a file that is named by its
// content, so all programs that have it share it. The entry has those names, and the rest.
#pragma once

#include "base/Buffer.h"

#include <optional>

namespace tenon {

/// The program's image, verified. Nothing if a part of it is absent or damaged.
std::optional<base::Buffer> readCacheEntry(const std::filesystem::path &folder,
                                           const std::string &key);

void writeCacheEntry(const std::filesystem::path &folder, const std::string &key,
                     const base::Buffer &image);

} // namespace tenon
