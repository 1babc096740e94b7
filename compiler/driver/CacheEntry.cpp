// An entry is the number of large weights, the digest of each, and the image's first piece.
#include "compiler/driver/CacheEntry.h"

#include "base/Descriptor.h"
#include "base/Files.h"
#include "runtime/Program.h"

#include "llvm/ADT/STLExtras.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/BLAKE3.h"

#include <fcntl.h>
#include <sys/stat.h>

namespace tenon {
namespace {

using namespace base;
namespace fs = std::filesystem;

/// Cryptographic, so that no model can put its weights under the name of another's.
using Digest = llvm::BLAKE3Result<>;

Digest digestOf(const Buffer &weight) {
  return llvm::BLAKE3::hash(llvm::arrayRefFromStringRef(weight.text()));
}

/// LLVM prunes the files that have this prefix.
fs::path pathOf(const fs::path &folder, const std::string &name) {
  return folder / ("llvmcache-" + name);
}

fs::path pathOf(const fs::path &folder, const Digest &weight) {
  return pathOf(folder, "weight-" + llvm::toHex(weight, /*LowerCase=*/true));
}

/// The files that have been unused for longest are pruned first.
void markUsed(const fs::path &path) { utimensat(AT_FDCWD, path.c_str(), nullptr, 0); }

/// Reads a part at a time, since one weight may be half of a model.
bool holds(const fs::path &path, const Buffer &contents) try {
  Descriptor file(open(path.c_str(), O_RDONLY | O_CLOEXEC), "read " + path.string());
  Buffer part = Buffer::allocate(1 << 20);
  std::string_view rest = contents.text();
  while (size_t count = file.read({part.data(), part.size()})) {
    if (!rest.starts_with(part.text().substr(0, count)))
      return false;
    rest.remove_prefix(count);
  }
  return rest.empty();
} catch (const Error &) {
  return false;
}

/// `first`, and then the contents of the files.
Buffer concatenate(std::span<const std::byte> first, const std::vector<fs::path> &paths) {
  std::vector<size_t> sizes;
  for (const fs::path &path : paths)
    sizes.push_back(fs::file_size(path));
  Buffer whole = Buffer::allocate(llvm::sum_of(sizes, first.size()));
  std::byte *end = std::ranges::copy(first, whole.data()).out;
  for (auto [path, size] : llvm::zip_equal(paths, sizes)) {
    Descriptor file(open(path.c_str(), O_RDONLY | O_CLOEXEC), "read " + path.string());
    require(file.read({end, size}) == size, "a weight is truncated");
    end += size;
  }
  return whole;
}

} // namespace

std::optional<Buffer> readCacheEntry(const fs::path &folder, const std::string &key) try {
  Buffer entry = Buffer::read(pathOf(folder, key));
  uint64_t count = 0;
  require(entry.size() >= sizeof count, "the entry is truncated");
  std::memcpy(&count, entry.data(), sizeof count);
  std::span rest = entry.span().subspan(sizeof count);
  require(count <= rest.size() / sizeof(Digest), "the entry is truncated");

  std::vector<fs::path> weights;
  for (const Digest &digest : std::span(reinterpret_cast<const Digest *>(rest.data()), count))
    weights.push_back(pathOf(folder, digest));
  Buffer image = concatenate(rest.subspan(count * sizeof(Digest)), weights);
  runtime::Program verified(image);

  llvm::for_each(weights, markUsed);
  markUsed(pathOf(folder, key));
  return image;
} catch (const Error &) {
  return std::nullopt;
} catch (const fs::filesystem_error &) {
  return std::nullopt;
}

void writeCacheEntry(const fs::path &folder, const std::string &key, const Buffer &image) {
  runtime::Program program(image, {.verifyWeights = false});
  std::vector<Digest> digests;
  for (const Buffer &weight : llvm::drop_begin(program.pieces())) {
    digests.push_back(digestOf(weight));
    fs::path path = pathOf(folder, digests.back());
    if (holds(path, weight))
      markUsed(path);
    else
      writeFile(path, std::array{weight.span()});
  }
  uint64_t count = digests.size();
  std::array<std::span<const std::byte>, 3> parts = {std::as_bytes(std::span(&count, 1)),
                                                     std::as_bytes(std::span(digests)),
                                                     program.pieces().front().span()};
  writeFile(pathOf(folder, key), parts);
}

} // namespace tenon
