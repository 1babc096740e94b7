// Tensors from and to files of any format. One that is read is known by its content.
#pragma once

#include "io/Formats.h"

namespace tenon::io {

/// From a .safetensors file, the index of several, or a .npz file.
std::vector<NamedTensor> readNamedTensors(const std::filesystem::path &path, const Opener &open);
/// From a .npy file, which gives it no name, or from any of the others that holds just one.
NamedTensor readOneTensor(const std::filesystem::path &path, const Opener &open);

/// Throws unless the format of `path` holds that many tensors.
void requireRoom(const std::filesystem::path &path, size_t count);
/// As .npy or .npz if the path ends so, in either case, and otherwise as .safetensors.
void writeTensors(const std::filesystem::path &path, std::span<const NamedTensor> tensors);

} // namespace tenon::io
