// Tensors in .npy and .safetensors files, and output files that are never half written.
#pragma once

#include "runtime/Tensor.h"

namespace tenon::runtime {

/// The readers map the file, and copy only what is misaligned, big-endian or in Fortran order.
Tensor readNpy(const std::filesystem::path &path);
/// `path` may also be the JSON index of several such files beside it.
std::vector<NamedTensor> readSafetensors(const std::filesystem::path &path);
Tensor parseNpy(const Buffer &file);
std::vector<NamedTensor> parseSafetensors(const Buffer &file);

void writeNpy(const std::filesystem::path &path, const Tensor &tensor);
void writeSafetensors(const std::filesystem::path &path, std::span<const NamedTensor> tensors);

/// Replaces `path` by the pieces end to end, or throws and leaves it as it was.
void writeFile(const std::filesystem::path &path,
               std::span<const std::span<const std::byte>> pieces);

} // namespace tenon::runtime
