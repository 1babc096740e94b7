#include "base/Files.h"

#include "base/Descriptor.h"

#include <fcntl.h>
#include <sys/random.h>
#include <sys/stat.h>

namespace tenon::base {

namespace fs = std::filesystem;

/// Random, since containers and hosts that share a folder may have the same process ids.
static std::string draftName() {
  uint64_t random[2] = {};
  require(getentropy(random, sizeof random) == 0, "the system gives no random numbers");
  return join(".tenon-", std::hex, random[0], random[1], ".part");
}

void writeFile(const fs::path &path, std::span<const std::span<const std::byte>> pieces) {
  std::string purpose = "write " + path.string();
  auto fill = [&](const Descriptor &file) {
    for (std::span<const std::byte> piece : pieces)
      file.write(piece);
    // A network's file system reports a full disk only as a descriptor is closed.
    file.check(close(fcntl(file, F_DUPFD_CLOEXEC, 0)) == 0);
  };
  std::error_code unknown;
  if (fs::exists(path, unknown) && !fs::is_regular_file(path, unknown))
    return fill(Descriptor(open(path.c_str(), O_WRONLY | O_CLOEXEC), purpose));

  // A link is written through, not replaced.
  fs::path target = fs::canonical(path, unknown);
  if (target.empty())
    target = "." / path;
  fs::path folder = target.parent_path(), draft = folder / draftName();
  // A file without a name leaves nothing behind if the process is killed. Not all systems have it.
  int unnamed = open(folder.c_str(), O_TMPFILE | O_WRONLY | O_CLOEXEC, 0666);
  try {
    Descriptor file(
        unnamed >= 0 ? unnamed : open(draft.c_str(), O_CREAT | O_EXCL | O_WRONLY | O_CLOEXEC, 0666),
        purpose);
    fill(file);
    if (struct stat old{}; stat(target.c_str(), &old) == 0)
      fchmod(file, old.st_mode & 0777);
    file.check(unnamed < 0 || linkat(AT_FDCWD, file.path().c_str(), AT_FDCWD, draft.c_str(),
                                     AT_SYMLINK_FOLLOW) == 0);
    file.check(rename(draft.c_str(), target.c_str()) == 0);
  } catch (const Error &) {
    unlink(draft.c_str());
    throw;
  }
}

void requireDistinct(const fs::path &output, const fs::path &input) {
  std::error_code absent;
  if (fs::is_regular_file(output, absent) && fs::equivalent(output, input, absent))
    fail("the output ", output.string(), " would replace the input ", input.string());
}

} // namespace tenon::base
