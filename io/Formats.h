// Each format of tensor file. A parser's tensors share the file's memory, unless they are
// compressed, packed, misaligned, big-endian or in Fortran order.
#pragma once

#include "base/Tensor.h"

#include <functional>

namespace tenon::io {

using base::Buffer;
using base::NamedTensor;
using base::Tensor;
/// Gives a file's contents.
using Opener = std::function<Buffer(const std::filesystem::path &)>;

Tensor parseNpy(const Buffer &file);
/// What comes before the elements.
std::string npyHeader(const base::TensorType &type);
void writeNpy(const std::filesystem::path &path, const Tensor &tensor);

std::vector<NamedTensor> parseNpz(const Buffer &file);
void writeNpz(const std::filesystem::path &path, std::span<const NamedTensor> tensors);

std::vector<NamedTensor> parseSafetensors(const Buffer &file);
/// The tensors that a JSON index lists, from the files in `folder`.
std::vector<NamedTensor> readShards(const Buffer &indexFile, const std::filesystem::path &folder,
                                    const Opener &open);
void writeSafetensors(const std::filesystem::path &path, std::span<const NamedTensor> tensors);

} // namespace tenon::io
