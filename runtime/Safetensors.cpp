#include "runtime/Error.h"
#include "runtime/Files.h"
#include "runtime/ops/Elements.h"

#include <algorithm>
#include <map>
#include <nlohmann/json.hpp>

namespace tenon::runtime {
namespace {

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
    {"F8_E5M2FNUZ", F8E5M2FNUZ}, {"F8_E8M0", F8E8M0FNU},
    {"BF16", BF16}, {"F16", F16}, {"F32", F32}, {"F64", F64}, {"C64", C64}};
// clang-format on

Dims integers(const json &entry, const char *key) {
  auto list = entry.find(key);
  if (list == entry.end() || !list->is_array() ||
      !std::all_of(list->begin(), list->end(), std::mem_fn(&json::is_number_unsigned)))
    fail("'", key, "' is not a list of whole numbers");
  return list->get<Dims>();
}

Tensor parseEntry(const json &entry, const Buffer &data) {
  require(entry.contains("dtype") && entry["dtype"].is_string(), "it has no 'dtype'");
  const auto &name = entry["dtype"].get_ref<const std::string &>();
  const Dtype *dtype = std::ranges::find(dtypes, name, &Dtype::name);
  if (dtype == std::end(dtypes))
    fail("Tenon does not read the dtype ", name);
  TensorType type{dtype->type, integers(entry, "shape")};
  requireRank(type.rank());
  Dims range = integers(entry, "data_offsets");
  if (range.size() != 2 || range[0] < 0 || range[1] < range[0] ||
      size_t(range[1] - range[0]) != type.bytes())
    fail("its offsets do not span the ", type.bytes(), " bytes of a ", type.str());
  require(size_t(range[1]) <= data.size(), "the file is truncated before its end");

  Buffer bytes = data.slice(range[0], type.bytes());
  if (reinterpret_cast<uintptr_t>(bytes.data()) % alignmentOf(type.element) == 0)
    return {type, bytes};
  Tensor aligned = Tensor::allocate(type);
  std::memcpy(aligned.data(), bytes.data(), bytes.size());
  return aligned;
}

/// A .safetensors file begins with a length, whose high bytes are zero.
bool isIndex(std::string_view text) {
  return text.substr(0, 8).find('\0') == text.npos && text.find("\"weight_map\"") != text.npos;
}

std::vector<NamedTensor> readShards(std::string_view text, const std::filesystem::path &folder) {
  json index = json::parse(text, nullptr, /*allow_exceptions=*/false);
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
      Buffer file = Buffer::map(folder / name);
      for (NamedTensor &named : naming(name, [&] { return parseSafetensors(file); }))
        shard->second.emplace(named.name, named.tensor);
    }
    if (!shard->second.contains(entry.key()))
      fail("tensor ", entry.key(), " is not in its shard, ", name);
    tensors.push_back({entry.key(), shard->second.at(entry.key())});
  }
  return tensors;
}

} // namespace

std::vector<NamedTensor> parseSafetensors(const Buffer &file) {
  const char *text = reinterpret_cast<const char *>(file.data());
  uint64_t length = 0;
  require(file.size() > sizeof length && text[sizeof length] == '{', "not a .safetensors file");
  std::memcpy(&length, text, sizeof length);
  require(length <= file.size() - sizeof length, "the file ends inside its header");
  size_t start = sizeof length + length;
  json header =
      json::parse(text + sizeof length, text + start, nullptr, /*allow_exceptions=*/false);
  require(header.is_object(), "the header is not valid JSON");

  Buffer data = file.slice(start, file.size() - start);
  std::vector<NamedTensor> tensors;
  for (auto entry = header.begin(); entry != header.end(); ++entry)
    if (entry.key() != "__metadata__")
      tensors.push_back({entry.key(), naming("tensor " + entry.key(),
                                             [&] { return parseEntry(entry.value(), data); })});
  return tensors;
}

std::vector<NamedTensor> readSafetensors(const std::filesystem::path &path) {
  Buffer file = Buffer::map(path);
  std::string_view text(reinterpret_cast<const char *>(file.data()), file.size());
  return naming(path.string(), [&] {
    return isIndex(text) ? readShards(text, path.parent_path()) : parseSafetensors(file);
  });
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
  for (const auto &[name, tensor] : sorted) {
    const Dtype *dtype = std::ranges::find(dtypes, tensor.type.element, &Dtype::type);
    if (dtype == std::end(dtypes))
      fail("cannot write ", path.string(), ": .safetensors has no type for ", name, ", a ",
           tensor.type.str());
    header[name] = {{"dtype", dtype->name},
                    {"shape", tensor.type.shape},
                    {"data_offsets", {offset, offset + tensor.type.bytes()}}};
    offset += tensor.type.bytes();
    pieces.push_back(tensor.buffer.span());
  }
  std::string text = header.dump();
  text.resize(alignUp(text.size(), 8), ' ');
  uint64_t length = text.size();
  pieces[0] = std::as_bytes(std::span(&length, 1));
  pieces[1] = std::as_bytes(std::span(text));
  writeFile(path, pieces);
}

} // namespace tenon::runtime
