// Tells kinds of file apart by their content, and explains one that is given in another's place.
#pragma once

#include <cstdint>
#include <string_view>

namespace tenon::base {

enum class FileKind : uint8_t {
  Program,
  Npy,
  Npz,
  Safetensors,
  /// The JSON that lists the .safetensors files of a checkpoint.
  ShardIndex,
  /// A .pt2 file, from `torch.export.save`.
  TorchArchive,
  Onnx,
  /// A kind that Tenon can name, but has no reader for.
  Foreign,
  /// Anything else, which includes MLIR.
  Unknown,
};

FileKind kindOf(std::string_view contents);

/// Throws an error that says what the file is, unless that is unknown. `wanted` is as in "a model".
void refuseKnownKind(std::string_view contents, std::string_view wanted);

} // namespace tenon::base
