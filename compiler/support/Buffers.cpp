#include "compiler/support/Buffers.h"

#include "compiler/support/Constants.h"
#include "compiler/support/Types.h"

#include "mlir/IR/DialectResourceBlobManager.h"

using namespace mlir;

namespace tenon {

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

} // namespace tenon
