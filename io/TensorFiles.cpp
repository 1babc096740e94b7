#include "io/TensorFiles.h"

#include "base/Error.h"
#include "base/FileKind.h"

#include <optional>
#include <strings.h>

namespace tenon::io {
namespace {

using namespace base;
namespace fs = std::filesystem;

/// Nothing if the file is of no format that names its tensors.
std::optional<std::vector<NamedTensor>> parseNamed(const Buffer &file, const fs::path &path,
                                                   const Opener &open) {
  switch (kindOf(file.text())) {
  case FileKind::Safetensors:
    return parseSafetensors(file);
  case FileKind::ShardIndex:
    return readShards(file, path.parent_path(), open);
  case FileKind::Npz:
    return parseNpz(file);
  default:
    return std::nullopt;
  }
}

bool hasExtension(const fs::path &path, const char *extension) {
  return strcasecmp(path.extension().c_str(), extension) == 0;
}

} // namespace

std::vector<NamedTensor> readNamedTensors(const fs::path &path, const Opener &open) {
  Buffer file = open(path);
  return naming(path.string(), [&] {
    if (auto tensors = parseNamed(file, path, open))
      return *tensors;
    require(kindOf(file.text()) != FileKind::Npy,
            "this is a .npy file, whose tensor has no name; give it as an input by position, or "
            "save it under its argument's name as .npz");
    refuseKnownKind(file.text(), "a .safetensors or .npz file");
    fail("not a .safetensors file, an index of such files, or a .npz file");
  });
}

NamedTensor readOneTensor(const fs::path &path, const Opener &open) {
  Buffer file = open(path);
  return naming(path.string(), [&] {
    auto tensors = parseNamed(file, path, open);
    if (!tensors)
      return NamedTensor{"", parseNpy(file)};
    if (tensors->size() != 1)
      fail("it holds ", tensors->size(), " tensors, not one; give them by name with --inputs");
    return tensors->front();
  });
}

void requireRoom(const fs::path &path, size_t count) {
  if (hasExtension(path, ".npy") && count != 1)
    fail("a .npy file holds one tensor, but there are ", count,
         " results; write a .safetensors or .npz file");
}

void writeTensors(const fs::path &path, std::span<const NamedTensor> tensors) {
  requireRoom(path, tensors.size());
  if (hasExtension(path, ".npy"))
    writeNpy(path, tensors.front().tensor);
  else if (hasExtension(path, ".npz"))
    writeNpz(path, tensors);
  else
    writeSafetensors(path, tensors);
}

} // namespace tenon::io
