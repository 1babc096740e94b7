// Output files that are never half written.
#pragma once

#include <filesystem>
#include <span>

namespace tenon::base {

/// Replaces `path` by the pieces end to end, or throws and leaves it as it was.
void writeFile(const std::filesystem::path &path,
               std::span<const std::span<const std::byte>> pieces);

/// Throws if writing `output` would replace `input`, by whatever links the two paths lead there.
void requireDistinct(const std::filesystem::path &output, const std::filesystem::path &input);

} // namespace tenon::base
