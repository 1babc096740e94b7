#include "tools/tenon/Values.h"

#include "base/Elements.h"
#include "base/Strided.h"

#include "llvm/Support/JSON.h"

#include <charconv>

namespace tenon::cli {

using namespace base;

namespace {

std::string formatFloat(double value, bool isDouble) {
  if (std::isnan(value))
    return "nan";
  char text[32];
  return {text, (isDouble ? std::to_chars(text, std::end(text), value)
                          : std::to_chars(text, std::end(text), float(value)))
                    .ptr};
}

void print(std::ostream &out, const Tensor &tensor, int64_t dim, int64_t index) {
  constexpr int64_t mostElements = 1000, edge = 3;
  const TensorType &type = tensor.type;
  if (dim == type.rank()) {
    out << formatElement(tensor, index);
    return;
  }
  int64_t size = type.shape[dim];
  std::string separator = dim + 1 == type.rank() ? ", " : ",\n" + std::string(dim + 1, ' ');
  out << '[';
  for (int64_t i = 0; i < size && type.size() > 0; ++i) {
    if (i == edge && size > 2 * edge && type.size() > mostElements) {
      out << separator << "...";
      i = size - edge;
    }
    out << (i ? separator : "");
    print(out, tensor, dim + 1, index * size + i);
  }
  out << ']';
}

} // namespace

std::string formatElement(const Tensor &tensor, int64_t index) {
  ElementType type = tensor.type.element;
  bool isDouble = alignmentOf(type) == sizeof(double);
  return withWideType(type, [&]<class Wide>(Wide) -> std::string {
    Wide value = load<Wide>(type, elementAt(tensor.data(), type, index));
    if constexpr (std::integral<Wide>)
      return type != ElementType::Bool ? std::to_string(value) : value ? "true" : "false";
    else if constexpr (std::same_as<Wide, double>)
      return formatFloat(value, isDouble);
    else
      return join('(', formatFloat(value.real(), isDouble), ", ",
                  formatFloat(value.imag(), isDouble), ')');
  });
}

std::string formatIndex(const Dims &shape, int64_t index) {
  std::string text;
  for (int64_t stride : denseStrides(shape))
    text += join(text.empty() ? "" : ", ", std::exchange(index, index % stride) / stride);
  return '[' + text + ']';
}

std::string printable(std::string_view text) {
  std::string valid = llvm::json::isUTF8(text) ? std::string(text) : llvm::json::fixUTF8(text);
  std::ranges::replace_if(valid, [](unsigned char c) { return c < ' ' || c == 0x7f; }, '?');
  return valid;
}

void print(std::ostream &out, const Tensor &tensor) { print(out, tensor, 0, 0); }

Tensor randomTensor(const TensorType &type, std::mt19937_64 &generator) {
  Tensor tensor = Tensor::allocate(type);
  const ElementInfo &element = info(type.element);
  // The standard's distributions differ from one library to the next; its generators do not.
  auto draw = [&] {
    return isIntegral(type.element) ? double(generator() % (element.isBool() ? 2 : 10))
                                    : double(generator() >> 11) * 0x1p-52 - 1;
  };
  Complex values[chunkSize];
  for (int64_t at = 0, size = type.size(); at < size; at += chunkSize) {
    int64_t count = std::min(chunkSize, size - at);
    for (int64_t i = 0; i < count; ++i)
      values[i] = {draw(), element.isComplex() ? draw() : 0};
    narrow(values, count, type.element, elementAt(tensor.data(), type.element, at));
  }
  return tensor;
}

} // namespace tenon::cli
