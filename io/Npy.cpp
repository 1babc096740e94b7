#include "base/Elements.h"
#include "base/FileKind.h"
#include "base/Files.h"
#include "base/Strided.h"
#include "io/Formats.h"

#include <algorithm>
#include <charconv>

namespace tenon::io {
namespace {

using namespace base;

constexpr std::string_view magic = "\x93NUMPY";

/// NumPy's code for a type, such as `f4`; empty if NumPy itself has no such type.
std::string typeCode(ElementType type) {
  const ElementInfo &element = info(type);
  bool native = element.isBool() || (element.bits >= (element.isFloat() ? 16 : 8));
  if (!native || type == ElementType::BF16)
    return "";
  return join(element.isSigned() ? 'i' : char(element.typeClass), element.bytes());
}

ElementType typeWithCode(std::string_view code) {
  require(!code.starts_with('O'), "the array holds pickled Python objects, which can run code, so "
                                  "Tenon never loads them; save several arrays with numpy.savez");
  for (ElementType type : fb::EnumValuesElementType())
    if (!code.empty() && typeCode(type) == code)
      return type;
  fail("the dtype '", code, "' is not a type of number that Tenon knows",
       code.starts_with('V') ? "; save bfloat16 and float8 arrays as .safetensors" : "");
}

/// The header is a Python dict. This gives the text from the start of one value on.
std::string_view valueOf(std::string_view header, std::string_view key) {
  size_t start = header.find_first_not_of(": ", header.find(':', header.find(key)));
  if (start == std::string_view::npos)
    fail("the header has no '", key, "'");
  return header.substr(start);
}

Dims parseShape(std::string_view text) {
  require(text.starts_with('(') && text.find(')') != std::string_view::npos,
          "the header's shape is not a tuple");
  Dims shape;
  for (size_t at = 1; at = text.find_first_not_of(", L", at), text[at] != ')';) {
    auto [end, error] = std::from_chars(&text[at], text.data() + text.size(), shape.emplace_back());
    require(error == std::errc(), "the header's shape is not a tuple of integers");
    at = end - text.data();
  }
  requireRank(shape.size());
  return shape;
}

} // namespace

Tensor parseNpy(const Buffer &file) {
  std::string_view text = file.text();
  if (kindOf(text) != FileKind::Npy) {
    refuseKnownKind(text, "a .npy file");
    fail("not a .npy file");
  }
  require(text.size() >= 12, "the file ends inside its header");
  if (text[6] < 1 || text[6] > 3)
    fail("the .npy format version is ", int(text[6]), ", but Tenon reads versions 1 to 3");
  size_t start = text[6] == 1 ? 10 : 12, length = 0;
  std::memcpy(&length, &text[8], start - 8);
  require(length <= text.size() - start, "the file ends inside its header");
  std::string_view header = text.substr(start, length), dtype = valueOf(header, "descr");
  require(dtype.size() > 2 && dtype[0] != '[', "the array has fields, not plain numbers");

  Tensor tensor{{typeWithCode(dtype.substr(2, dtype.find(dtype[0], 2) - 2)),
                 parseShape(valueOf(header, "shape"))},
                file.slice(start + length, text.size() - start - length)};
  const TensorType &type = tensor.type;
  if (tensor.buffer.size() != type.bytes())
    fail("a ", type.str(), " takes ", type.bytes(), " bytes, but the file holds ",
         tensor.buffer.size());

  size_t word = alignmentOf(type.element);
  bool fortran = valueOf(header, "fortran_order").starts_with("True");
  if (fortran || (start + length) % word) {
    Dims strides =
        denseStrides(fortran ? Dims(type.shape.rbegin(), type.shape.rend()) : type.shape);
    if (fortran)
      std::ranges::reverse(strides);
    Tensor copy = Tensor::allocate(type);
    StridedCopy(type.element, type.shape, strides, denseStrides(type.shape))(tensor.data(),
                                                                             copy.data());
    tensor = copy;
  }
  if (dtype[1] == '>')
    for (size_t at = 0; at < tensor.buffer.size(); at += word)
      std::reverse(tensor.data() + at, tensor.data() + at + word);
  return tensor;
}

std::string npyHeader(const TensorType &type) {
  std::string code = typeCode(type.element);
  if (code.empty())
    fail(".npy has no type for a ", type.str());
  std::string dict = "{'descr': '<" + code + "', 'fortran_order': False, 'shape': (";
  for (int64_t size : type.shape)
    dict += std::to_string(size) + ", ";
  dict += ")}";
  dict.resize(alignUp(dict.size() + 11, 64) - 11, ' ');
  dict += '\n';
  return join(magic, '\1', '\0', char(dict.size()), char(dict.size() >> 8), dict);
}

void writeNpy(const std::filesystem::path &path, const Tensor &tensor) {
  std::string header =
      naming("cannot write " + path.string(), [&] { return npyHeader(tensor.type); });
  writeFile(path, std::array{std::as_bytes(std::span(header)), tensor.buffer.span()});
}

} // namespace tenon::io
