#include "base/Elements.h"
#include "base/Error.h"
#include "base/FileKind.h"
#include "base/Files.h"
#include "io/Formats.h"

#include <algorithm>
#include <map>
#include <nlohmann/json.hpp>

namespace tenon::io {
namespace {

using namespace base;
using nlohmann::json;
using enum ElementType;

struct Dtype {
  std::string_view name;
  ElementType type;
};

// clang-format off
constexpr Dtype dtypes[] = {
    {"BOOL", Bool}, {"I8", I8}, {"I16", I16}, {"I32", I32}, {"I64", I64},
    {"U8", U8}, {"U16", U16}, {"U32", U32}, {"U64", U64},
    {"F8_E4M3", F8E4M3FN}, {"F8_E4M3FNUZ", F8E4M3FNUZ}, {"F8_E5M2", F8E5M2},
    {"F8_E5M2FNUZ", F8E5M2FNUZ}, {"F8_E8M0", F8E8M0FNU}, {"F4", F4E2M1FN},
    {"BF16", BF16}, {"F16", F16}, {"F32", F32}, {"F64", F64}, {"C64", C64}};
// clang-format on

Dims integers(const json &entry, const char *key) {
  auto list = entry.find(key);
  if (list == entry.end() || !list->is_array() ||
      !std::all_of(list->begin(), list->end(), std::mem_fn(&json::is_number_unsigned)))
    fail("'", key, "' is not a list of whole numbers");
  return list->get<Dims>();
}

/// A file packs two F4 elements into a byte, the first in the low bits. A `Tensor` does not.
bool isPacked(const TensorType &type) { return type.element == F4E2M1FN; }

size_t storedBytes(const TensorType &type) {
  if (isPacked(type) && type.size() % 2 != 0)
    fail("a ", type.str(), " does not fill whole bytes");
  return isPacked(type) ? type.size() / 2 : type.bytes();
}

Tensor unpack(const TensorType &type, const Buffer &pairs) {
  Tensor tensor{type, Buffer::allocate(type.bytes())};
  std::byte *next = tensor.data();
  for (std::byte pair : pairs.span()) {
    *next++ = pair & std::byte{0xf};
    *next++ = pair >> 4;
  }
  return tensor;
}

Buffer pack(const Tensor &tensor) {
  Buffer pairs = Buffer::allocate(storedBytes(tensor.type));
  for (size_t i = 0; i < pairs.size(); ++i)
    pairs.data()[i] = (tensor.data()[2 * i] & std::byte{0xf}) | tensor.data()[2 * i + 1] << 4;
  return pairs;
}

/// A tensor as the header lists it.
struct Entry {
  std::string name;
  TensorType type;
  size_t begin, end;
};

Entry parseEntry(const std::string &key, const json &entry) {
  require(entry.contains("dtype") && entry["dtype"].is_string(), "it has no 'dtype'");
  const auto &name = entry["dtype"].get_ref<const std::string &>();
  const Dtype *dtype = std::ranges::find(dtypes, name, &Dtype::name);
  if (dtype == std::end(dtypes))
    fail("Tenon does not read the dtype ", name);
  TensorType type{dtype->type, integers(entry, "shape")};
  requireRank(type.rank());
  Dims range = integers(entry, "data_offsets");
  if (range.size() != 2 || range[0] < 0 || range[1] < range[0] ||
      size_t(range[1] - range[0]) != storedBytes(type))
    fail("its offsets do not span the ", storedBytes(type), " bytes of a ", type.str());
  return {key, type, size_t(range[0]), size_t(range[1])};
}

/// The format allows no byte outside the tensors, nor one in two of them.
void requireTiling(std::vector<Entry> entries, size_t dataBytes) {
  std::ranges::sort(entries, {},
                    [](const Entry &entry) { return std::pair(entry.begin, entry.end); });
  size_t covered = 0;
  for (const Entry &entry : entries) {
    if (entry.begin != covered)
      fail("tensor ", entry.name, ": it begins at byte ", entry.begin,
           ", but those before it end at ", covered);
    if (entry.end > dataBytes)
      fail("tensor ", entry.name, ": the file is truncated before its end");
    covered = entry.end;
  }
  if (covered != dataBytes)
    fail("the file has ", dataBytes - covered, " bytes after its last tensor");
}

Tensor tensorOf(const Entry &entry, const Buffer &data) {
  Buffer bytes = data.slice(entry.begin, entry.end - entry.begin);
  if (isPacked(entry.type))
    return unpack(entry.type, bytes);
  bool isAligned = reinterpret_cast<uintptr_t>(bytes.data()) % alignmentOf(entry.type.element) == 0;
  return {entry.type, isAligned ? bytes : Buffer::copyOf(bytes.span())};
}

/// A writer stores tied tensors once, and maps each name that it drops to the one that it keeps.
void addTiedNames(const json &owner, const char *metadataKey, std::vector<NamedTensor> &tensors) {
  auto metadata = owner.find(metadataKey);
  if (metadata == owner.end() || !metadata->is_object())
    return;
  std::map<std::string, Tensor> stored;
  for (const NamedTensor &named : tensors)
    stored.emplace(named.name, named.tensor);
  for (const auto &note : metadata->items()) {
    auto kept = note.value().is_string() ? stored.find(note.value()) : stored.end();
    if (kept != stored.end() && !stored.contains(note.key()))
      tensors.push_back({note.key(), kept->second, kept->first});
  }
}

} // namespace

std::vector<NamedTensor> parseSafetensors(const Buffer &file) {
  std::string_view text = file.text();
  if (kindOf(text) != FileKind::Safetensors) {
    refuseKnownKind(text, "a .safetensors file");
    fail("not a .safetensors file");
  }
  uint64_t length = 0;
  std::memcpy(&length, text.data(), sizeof length);
  require(length <= file.size() - sizeof length, "the file ends inside its header");
  json header =
      json::parse(text.substr(sizeof length, length), nullptr, /*allow_exceptions=*/false);
  require(header.is_object(), "the header is not valid JSON");

  std::vector<Entry> entries;
  for (const auto &item : header.items())
    if (item.key() != "__metadata__")
      entries.push_back(
          naming("tensor " + item.key(), [&] { return parseEntry(item.key(), item.value()); }));
  size_t start = sizeof length + length;
  Buffer data = file.slice(start, file.size() - start);
  requireTiling(entries, data.size());
  std::vector<NamedTensor> tensors;
  for (const Entry &entry : entries)
    tensors.push_back({entry.name, tensorOf(entry, data)});
  addTiedNames(header, "__metadata__", tensors);
  return tensors;
}

std::vector<NamedTensor> readShards(const Buffer &indexFile, const std::filesystem::path &folder,
                                    const Opener &open) {
  json index = json::parse(indexFile.text(), nullptr, /*allow_exceptions=*/false);
  require(index.contains("weight_map") && index["weight_map"].is_object(),
          "the index is not valid JSON with a 'weight_map'");
  std::map<std::string, std::map<std::string, Tensor>> shards;
  std::vector<NamedTensor> tensors;
  for (const auto &entry : index["weight_map"].items()) {
    std::string name = entry.value().is_string() ? entry.value().get<std::string>() : "";
    if (name.empty() || name.find('/') != name.npos)
      fail("tensor ", entry.key(), ": its shard is not the name of a file beside the index");
    auto [shard, isNew] = shards.try_emplace(name);
    if (isNew) {
      Buffer contents = open(folder / name);
      for (NamedTensor &named : naming(name, [&] { return parseSafetensors(contents); }))
        shard->second.emplace(named.name, named.tensor);
    }
    if (!shard->second.contains(entry.key()))
      fail("tensor ", entry.key(), " is not in its shard, ", name);
    tensors.push_back({entry.key(), shard->second.at(entry.key())});
  }
  addTiedNames(index, "metadata", tensors);
  return tensors;
}

void writeSafetensors(const std::filesystem::path &path, std::span<const NamedTensor> tensors) {
  // The format allows no gaps, so only putting wide elements first keeps them all aligned.
  std::vector<NamedTensor> sorted(tensors.begin(), tensors.end());
  std::ranges::sort(sorted, std::greater(), [](const NamedTensor &named) {
    return info(named.tensor.type.element).bytes();
  });
  json header = json::object();
  std::vector<std::span<const std::byte>> pieces(2);
  size_t offset = 0;
  for (auto &[name, tensor, tiedTo] : sorted) {
    const Dtype *dtype = std::ranges::find(dtypes, tensor.type.element, &Dtype::type);
    if (dtype == std::end(dtypes))
      fail("cannot write ", path.string(), ": .safetensors has no type for ", name, ", a ",
           tensor.type.str());
    if (isPacked(tensor.type))
      tensor.buffer = naming("cannot write " + path.string(), [&] { return pack(tensor); });
    header[name] = {{"dtype", dtype->name},
                    {"shape", tensor.type.shape},
                    {"data_offsets", {offset, offset + tensor.buffer.size()}}};
    offset += tensor.buffer.size();
    pieces.push_back(tensor.buffer.span());
  }
  std::string text = header.dump();
  text.resize(alignUp(text.size(), 8), ' ');
  uint64_t length = text.size();
  pieces[0] = std::as_bytes(std::span(&length, 1));
  pieces[1] = std::as_bytes(std::span(text));
  writeFile(path, pieces);
}

} // namespace tenon::io
