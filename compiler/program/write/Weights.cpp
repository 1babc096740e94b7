#include "compiler/program/write/Weights.h"

#include "compiler/support/Constants.h"
#include "compiler/support/Types.h"
#include "format/Weights.h"

#include "mlir/IR/DialectResourceBlobManager.h"

using namespace mlir;

namespace tenon {

base::TensorType toRuntimeType(Type tensor) {
  auto type = cast<RankedTensorType>(tensor);
  return {*toElementType(type.getElementType()), type.getShape().vec()};
}

base::Buffer toBuffer(ElementsAttr tensor) {
  const ElementInfo &element = info(tensor.getElementType());
  auto dense = dyn_cast<DenseElementsAttr>(tensor);
  if (!dense || (!dense.isSplat() && element.bits >= 8)) {
    ArrayRef<char> data =
        dense ? dense.getRawData() : cast<DenseResourceElementsAttr>(tensor).getData();
    return base::Buffer::borrow(data.data(), data.size());
  }
  int64_t count = tensor.getNumElements();
  base::Buffer bytes = base::Buffer::allocate(count * element.bytes());
  APInt bits;
  for (int64_t index = 0; index < count; ++index) {
    if (index == 0 || !dense.isSplat())
      bits = elementBits(tensor, index);
    std::memcpy(bytes.data() + index * element.bytes(), bits.getRawData(), element.bytes());
  }
  return bytes;
}

ElementsAttr toAttribute(ShapedType type, StringRef name, const base::Buffer &bytes) {
  constexpr size_t maxDenseBytes = 256;
  ArrayRef data(reinterpret_cast<const char *>(bytes.data()), bytes.size());
  if (data.size() > maxDenseBytes) {
    auto keepAlive = [bytes](void *, size_t, size_t) {};
    size_t alignment = std::min(info(type.getElementType()).bytes(), 8);
    return DenseResourceElementsAttr::get(type, name,
                                          AsmResourceBlob(data, alignment, keepAlive, false));
  }
  if (type.getElementType().isInteger(1))
    return DenseElementsAttr::get(type, ArrayRef(SmallVector<bool>(data.begin(), data.end())));
  return DenseElementsAttr::getFromRawBuffer(type, data);
}

void release(ElementsAttr tensor) {
  if (auto resource = dyn_cast<DenseResourceElementsAttr>(tensor))
    resource.getRawHandle().getResource()->setBlob(AsmResourceBlob());
}

uint64_t WeightSection::add(ElementsAttr tensor) {
  base::Buffer bytes = toBuffer(tensor);
  StringRef content(reinterpret_cast<const char *>(bytes.data()), bytes.size());
  auto [entry, isNew] = entries.insert({content, {tensor, bytes, end}});
  if (isNew)
    end += llvm::alignTo(bytes.size(), tensorAlignment);
  return entry->second.offset;
}

void WeightSection::moveTo(std::byte *section) {
  for (auto &[content, entry] : entries.takeVector()) {
    std::byte *padding = std::ranges::copy(entry.bytes.span(), section + entry.offset).out;
    std::memset(padding, 0, llvm::alignTo(content.size(), tensorAlignment) - content.size());
    release(entry.tensor);
  }
}

} // namespace tenon
