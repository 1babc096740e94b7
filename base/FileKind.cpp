#include "base/FileKind.h"

#include "base/Error.h"

#include <algorithm>
#include <array>

namespace tenon::base {
namespace {

using namespace std::literals;
using enum FileKind;
using Bytes = std::string_view;

bool hasAt(Bytes file, size_t offset, Bytes expected) {
  return offset <= file.size() && file.substr(offset).starts_with(expected);
}

bool contains(Bytes file, Bytes part) { return file.find(part) != Bytes::npos; }

/// Text, from its first visible character.
Bytes trimmed(Bytes file) {
  constexpr Bytes byteOrderMark = "\xEF\xBB\xBF";
  file.remove_prefix(file.starts_with(byteOrderMark) ? byteOrderMark.size() : 0);
  return file.substr(std::min(file.find_first_not_of(" \t\r\n"), file.size()));
}

/// A header's length in eight bytes, and then the header, which is a JSON object.
bool isSafetensors(Bytes file) { return hasAt(file, 4, "\0\0\0\0{"sv); }

bool isShardIndex(Bytes file) {
  return trimmed(file).starts_with('{') && contains(file, "\"weight_map\"");
}

/// tt-mlir's FlatBuffers begin with their size, and so have their identifier at byte 8.
bool isFromTtMlir(Bytes file) {
  return (hasAt(file, 8, "TTNN") || hasAt(file, 8, "TTM0")) && contains(file.substr(0, 8), "\0"sv);
}

bool isZip(Bytes file) { return file.starts_with("PK\3\4"); }

/// A zip archive that has no members, or whose first is a .npy file.
bool isNpz(Bytes file) {
  constexpr size_t nameLengthAt = 26, nameAt = 30;
  if (!isZip(file) || file.size() < nameAt)
    return file.starts_with("PK\5\6");
  size_t nameLength = uint8_t(file[nameLengthAt]) | uint8_t(file[nameLengthAt + 1]) << 8;
  return file.substr(nameAt, nameLength).ends_with(".npy");
}

/// Since protocol 2, the opcode PROTO and the version come first.
bool isPickle(Bytes file) {
  return file.size() > 2 && file[0] == '\x80' && file[1] >= 2 && file[1] <= 5 && file[2] != 0;
}

/// A protocol buffer whose field 1 is a small number, `ir_version`, before another of ModelProto's.
bool isOnnx(Bytes file) {
  constexpr Bytes laterTags = "\x12\x1a\x22\x28\x32\x3a\x42";
  return file.size() > 2 && file[0] == '\x08' && uint8_t(file[1] - 1) < 32 &&
         contains(laterTags, file.substr(2, 1));
}

bool isCompressed(Bytes file) {
  constexpr Bytes gzip = "\x1f\x8b", zstd = "\x28\xb5\x2f\xfd", xz = "\xfd\x37zXZ", bzip2 = "BZh";
  return std::ranges::any_of(std::array{gzip, zstd, xz, bzip2},
                             [&](Bytes magic) { return file.starts_with(magic); });
}

bool isWebPage(Bytes file) {
  return std::ranges::any_of(std::array{"<!DOCTYPE html"sv, "<!doctype html"sv, "<html"sv},
                             [&](Bytes tag) { return trimmed(file).starts_with(tag); });
}

struct Format {
  FileKind kind;
  bool (*matches)(Bytes file);
  std::string_view name, advice = {};
};

constexpr std::string_view neverUnpickled =
    "a pickle can run code, so Tenon never loads one: save tensors as .safetensors or .npz, and "
    "compile a PyTorch model with tenon.export";

/// The first that matches counts.
constexpr Format formats[] = {
    {Program, [](Bytes file) { return hasAt(file, 4, "TNON"); }, "a compiled program"},
    {Npy, [](Bytes file) { return file.starts_with("\x93NUMPY"); }, "a .npy file"},
    {Npz, isNpz, "a .npz file"},
    {Safetensors, isSafetensors, "a .safetensors file"},
    {ShardIndex, isShardIndex, "an index of .safetensors files"},
    {Foreign, [](Bytes file) { return trimmed(file).empty(); }, "an empty file"},
    {Foreign, [](Bytes file) { return trimmed(file).starts_with("version https://git-lfs"); },
     "a Git LFS pointer", "fetch the file itself with `git lfs pull`"},
    {Foreign, isWebPage, "a web page", "download the file itself"},
    {Foreign, isFromTtMlir, "a binary from tt-mlir",
     "its format differs from Tenon's, so give Tenon the TTIR that it was compiled from"},
    // The record that ends every zip archive is missing.
    {Foreign, [](Bytes file) { return isZip(file) && file.rfind("PK\5\6") == Bytes::npos; },
     "a zip archive that is cut short", "download or copy it again"},
    {TorchArchive, [](Bytes file) { return isZip(file) && contains(file, "/archive_format"); },
     "an archive from torch.export"},
    {Foreign, [](Bytes file) { return isZip(file) && contains(file, "/data.pkl"); },
     "a PyTorch pickle", neverUnpickled},
    {Foreign, isPickle, "a Python pickle", neverUnpickled},
    {Foreign, isZip, "a zip archive", "unpack it"},
    {Foreign, isCompressed, "a compressed file", "decompress it"},
    {Onnx, isOnnx, "an ONNX model"},
    {Foreign, [](Bytes file) { return hasAt(file, 3, "\0TFL3"sv); }, "a TFLite model",
     "convert it to TOSA"},
    {Foreign, [](Bytes file) { return trimmed(file).starts_with("HloModule "); }, "XLA's HLO text",
     "give its StableHLO, as from jax.jit(f).lower(x).as_text()"},
    {Foreign, [](Bytes file) { return file.starts_with("GGUF"); }, "a GGUF file"},
    {Foreign, [](Bytes file) { return file.starts_with("\x89HDF"); }, "an HDF5 file"},
};

const Format *formatOf(Bytes file) {
  const Format *format =
      std::ranges::find_if(formats, [&](const Format &each) { return each.matches(file); });
  return format == std::end(formats) ? nullptr : format;
}

} // namespace

FileKind kindOf(std::string_view contents) {
  const Format *format = formatOf(contents);
  return format ? format->kind : Unknown;
}

void refuseKnownKind(std::string_view contents, std::string_view wanted) {
  if (const Format *format = formatOf(contents))
    fail("this is ", format->name, ", not ", wanted, format->advice.empty() ? "" : "; ",
         format->advice);
}

} // namespace tenon::base
