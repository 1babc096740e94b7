#include "compiler/frontends/onnx/read/Tensors.h"

#include "base/Descriptor.h"
#include "compiler/support/Buffers.h"
#include "compiler/support/Limits.h"
#include "compiler/support/Types.h"

#include "llvm/ADT/StringExtras.h"

#include <fcntl.h>
#include <set>
#include <unistd.h>

using namespace mlir;

namespace tenon::onnx {
namespace {

using base::Buffer;
using base::fail;
namespace fs = std::filesystem;

struct TypeRow {
  Text name;
  std::optional<ElementType> element;
};

/// Indexed by ONNX's numbers.
constexpr auto typeRows = [] {
  using enum ElementType;
  return std::to_array<TypeRow>({
      {"undefined", {}},
      {"float", F32},
      {"uint8", U8},
      {"int8", I8},
      {"uint16", U16},
      {"int16", I16},
      {"int32", I32},
      {"int64", I64},
      {"string", {}},
      {"bool", Bool},
      {"float16", F16},
      {"double", F64},
      {"uint32", U32},
      {"uint64", U64},
      {"complex64", C64},
      {"complex128", C128},
      {"bfloat16", BF16},
      {"float8e4m3fn", F8E4M3FN},
      {"float8e4m3fnuz", F8E4M3FNUZ},
      {"float8e5m2", F8E5M2},
      {"float8e5m2fnuz", F8E5M2FNUZ},
      {"uint4", U4},
      {"int4", I4},
      {"float4e2m1", F4E2M1FN},
      {"float8e8m0", F8E8M0FNU},
      {"uint2", U2},
      {"int2", I2},
      {"float6e2m3", F6E2M3FN},
      {"float6e3m2", F6E3M2FN},
  });
}();

std::string typeName(int64_t number) {
  return uint64_t(number) < typeRows.size() ? std::string(typeRows[number].name)
                                            : base::join("number ", number);
}

/// In a file, elements of less than a byte follow each other without gaps, from the lowest bit.
int64_t storedBits(const ElementInfo &element) { return element.isBool() ? 8 : element.bits; }

/// Gives each of `count` elements its own byte.
Buffer unpack(Text packed, int64_t count, int64_t bits) {
  Buffer elements = Buffer::allocate(count);
  for (int64_t index = 0; index < count; ++index) {
    size_t first = index * bits / 8;
    unsigned pair = uint8_t(packed[first]);
    if (first + 1 < packed.size())
      pair |= unsigned{uint8_t(packed[first + 1])} << 8;
    elements.data()[index] = std::byte((pair >> (index * bits % 8)) & ((1U << bits) - 1));
  }
  return elements;
}

/// The lowest `width` bytes of each.
std::string lowBytes(ArrayRef<uint64_t> integers, size_t width) {
  std::string all;
  for (const uint64_t &integer : integers)
    all.append(reinterpret_cast<const char *>(&integer), std::min(width, sizeof integer));
  return all;
}

bool liesIn(const fs::path &file, const fs::path &folder) {
  return std::ranges::mismatch(folder, file).in1 == folder.end();
}

std::optional<uint64_t> numberIn(const Properties &place, Text key) {
  if (!place.contains(key))
    return std::nullopt;
  uint64_t number = 0;
  if (!llvm::to_integer(place.at(key), number, /*Base=*/10))
    fail("the ", key, " of its external data is ", quoted(place.at(key)), ", which is no number");
  return number;
}

using TensorVisitor = function_ref<void(const StoredTensor &)>;
void forEachTensor(const Graph &graph, TensorVisitor visit);

void forEachTensor(ArrayRef<StoredAttribute> attributes, TensorVisitor visit) {
  for (const StoredAttribute &attribute : attributes) {
    if (attribute.tensor)
      visit(*attribute.tensor);
    if (attribute.graph)
      forEachTensor(*attribute.graph, visit);
  }
}

void forEachTensor(const Graph &graph, TensorVisitor visit) {
  llvm::for_each(graph.initializers, visit);
  for (const StoredNode &node : graph.nodes)
    forEachTensor(node.attributes, visit);
}

} // namespace

std::string describeType(const ValueInfo &value) {
  return value.otherKind.empty() ? "tensor(" + typeName(value.type) + ")"
                                 : std::string(value.otherKind);
}

Type elementTypeOf(int64_t number, MLIRContext *context) {
  if (uint64_t(number) >= typeRows.size() || !typeRows[number].element)
    fail("elements of the type ", typeName(number), " are not supported");
  return toMlirType(*typeRows[number].element, context);
}

/// A model from a stranger must not read the user's other files into its results. In Hugging Face's
/// cache the model and its data are both links into one other folder, so that folder counts too.
fs::path TensorReader::fileOf(const StoredTensor &tensor) const {
  if (modelFile.starts_with('<'))
    fail("its data is in another file, so give the model by its path");
  Text location = tensor.place.contains("location") ? tensor.place.at("location") : "";
  std::string what = "the file of its data, " + quoted(location) + ", ";
  fs::path relative = fs::path(location).lexically_normal();
  if (location.empty() || location.find('\0') != Text::npos || relative.is_absolute() ||
      *relative.begin() == "..")
    fail(what, "is not a path inside the model's folder");

  auto resolve = [&](const fs::path &path) {
    std::error_code error;
    fs::path real = fs::canonical(path, error);
    if (error)
      fail(what, "cannot be read: ", error.message());
    return real;
  };
  fs::path folder = fs::path(modelFile).replace_filename(".");
  fs::path file = resolve(folder / relative);
  if (!liesIn(file, resolve(folder)) && !liesIn(file, resolve(modelFile).parent_path()))
    fail(what, "is a link that leaves the model's folder");
  if (std::error_code ignored; !fs::is_regular_file(file, ignored))
    fail(what, "is not a regular file");
  return file;
}

Buffer TensorReader::readExternal(const StoredTensor &tensor, uint64_t expectedBytes) const {
  fs::path path = fileOf(tensor);
  base::Descriptor file(open(path.c_str(), O_RDONLY | O_CLOEXEC), "read " + path.string());
  uint64_t offset = numberIn(tensor.place, "offset").value_or(0);
  // Some writers give a length of 0 for "as many as it takes".
  uint64_t length = numberIn(tensor.place, "length").value_or(0);
  if (length != 0 && length != expectedBytes)
    fail("its shape and type take ", expectedBytes, " bytes, but its data has ", length);
  off_t fileBytes = lseek(file, 0, SEEK_END);
  file.check(fileBytes >= 0);
  if (offset > uint64_t(fileBytes) || expectedBytes > fileBytes - offset)
    fail(path.string(), " is truncated: it has ", fileBytes, " bytes, but should have ",
         expectedBytes, " from byte ", offset);
  Buffer data = Buffer::allocate(expectedBytes);
  file.check(lseek(file, off_t(offset), SEEK_SET) >= 0);
  if (file.read({data.data(), expectedBytes}) != expectedBytes)
    fail(path.string(), " changed while it was being read");
  return data;
}

ElementsAttr TensorReader::read(const StoredTensor &tensor, MLIRContext *context) const {
  return base::naming("the tensor " + quoted(tensor.name), [&] {
    Type element = elementTypeOf(tensor.type, context);
    if (llvm::any_of(tensor.dims, [](int64_t size) { return size < 0; }) ||
        !hasCountableSize(tensor.dims))
      fail("it has the impossible shape ", Shape(tensor.dims).str());
    int64_t count = llvm::product_of(tensor.dims), bits = storedBits(info(element));
    // Among `integers`, only elements that divide a byte are packed.
    constexpr int64_t oddBits = 6;
    bool isUnpacked = !tensor.isExternal && !tensor.raw && bits == oddBits;
    uint64_t expectedBytes =
        bits < 8 && !isUnpacked ? llvm::divideCeil(count * bits, 8) : count * info(element).bytes();

    Buffer data = tensor.isExternal ? readExternal(tensor, expectedBytes) : Buffer();
    std::string fromIntegers = lowBytes(tensor.integers, info(element).bytes());
    Text stored = tensor.isExternal      ? data.text()
                  : tensor.raw           ? *tensor.raw
                  : fromIntegers.empty() ? tensor.floats
                                         : fromIntegers;
    if (stored.size() != expectedBytes)
      fail("its shape and type take ", expectedBytes, " bytes, but its data has ", stored.size());
    if (bits < 8)
      data = unpack(stored, count, isUnpacked ? 8 : bits);
    else if (!tensor.isExternal) // In the file it is not aligned.
      data = Buffer::copyOf(std::as_bytes(std::span(stored)));
    for (std::byte &byte : std::span(data.data(), info(element).bits < 8 ? data.size() : 0))
      byte = info(element).isBool() ? std::byte(byte != std::byte{0})
                                    : byte & std::byte((1U << bits) - 1);
    return toAttribute(RankedTensorType::get(tensor.dims, element), "weight", data);
  });
}

std::vector<fs::path> TensorReader::filesOf(const Model &model) const {
  std::set<Text> locations;
  std::vector<fs::path> files;
  auto add = [&](const StoredTensor &tensor) {
    auto location = tensor.place.find("location");
    if (tensor.isExternal && location != tensor.place.end() &&
        locations.insert(location->second).second)
      files.push_back(
          base::naming("the tensor " + quoted(tensor.name), [&] { return fileOf(tensor); }));
  };
  forEachTensor(model.graph, add);
  for (const Function &function : model.functions) {
    forEachTensor(function.body, add);
    forEachTensor(function.defaults, add);
  }
  return files;
}

} // namespace tenon::onnx
