#include "compiler/support/Constants.h"

#include "compiler/support/Types.h"

#include "mlir/IR/DialectResourceBlobManager.h"

using namespace mlir;

namespace tenon {

APInt elementBits(ElementsAttr tensor, int64_t index) {
  const ElementInfo &element = info(tensor.getElementType());
  auto dense = dyn_cast<DenseElementsAttr>(tensor);
  if (dense && element.isBool())
    return dense.getValues<APInt>()[index];
  ArrayRef<char> data =
      dense ? dense.getRawData() : cast<DenseResourceElementsAttr>(tensor).getData();
  int64_t offset = isSplat(tensor) ? 0 : index * element.bytes();
  APInt bits(8 * element.bytes(), 0);
  llvm::LoadIntFromMemory(bits, reinterpret_cast<const uint8_t *>(&data[offset]), element.bytes());
  return bits.trunc(element.bits);
}

APInt scalarBits(TypedAttr scalar) {
  if (auto real = dyn_cast<FloatAttr>(scalar))
    return real.getValue().bitcastToAPInt();
  return cast<IntegerAttr>(scalar).getValue();
}

bool isSplat(ElementsAttr tensor) {
  return tensor.getNumElements() == 1 || isa<SplatElementsAttr>(tensor);
}

} // namespace tenon
