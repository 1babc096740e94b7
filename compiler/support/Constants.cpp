#include "compiler/support/Constants.h"

#include "compiler/support/Types.h"

#include "mlir/IR/DialectResourceBlobManager.h"
#include "llvm/ADT/APSInt.h"
#include "llvm/Support/Endian.h"

using namespace mlir;

namespace tenon {

static ArrayRef<char> rawData(ElementsAttr tensor) {
  auto dense = dyn_cast<DenseElementsAttr>(tensor);
  return dense ? dense.getRawData() : cast<DenseResourceElementsAttr>(tensor).getData();
}

APInt elementBits(ElementsAttr tensor, int64_t index) {
  const ElementInfo &element = info(tensor.getElementType());
  auto dense = dyn_cast<DenseElementsAttr>(tensor);
  if (dense && element.isBool())
    return dense.getValues<APInt>()[index];
  ArrayRef<char> data = rawData(tensor);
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

TypedAttr scalarOf(Type element, const APInt &bits) {
  if (auto real = dyn_cast<FloatType>(element))
    return FloatAttr::get(real, APFloat(real.getFloatSemantics(), bits));
  return IntegerAttr::get(element, bits);
}

DenseElementsAttr splatOf(ShapedType type, const APInt &bits) {
  const ElementInfo &element = info(type.getElementType());
  if (element.isBool())
    return DenseElementsAttr::get(type, bits.getBoolValue());
  const auto *bytes = reinterpret_cast<const char *>(bits.getRawData());
  return DenseElementsAttr::getFromRawBuffer(type, ArrayRef(bytes, element.bytes()));
}

static bool isUnsigned(Type type) { return type.isUnsignedInteger() || type.isInteger(1); }

APFloat exactValue(TypedAttr scalar) {
  APFloat value(APFloat::IEEEquad());
  if (auto real = dyn_cast<FloatAttr>(scalar)) {
    bool inexact = false;
    value = real.getValue();
    value.convert(APFloat::IEEEquad(), APFloat::rmNearestTiesToEven, &inexact);
  } else {
    value.convertFromAPInt(scalarBits(scalar), !isUnsigned(scalar.getType()),
                           APFloat::rmNearestTiesToEven);
  }
  return value;
}

TypedAttr saturateTo(Type element, APFloat value) {
  bool ignored = false;
  auto real = dyn_cast<FloatType>(element);
  if (!real) {
    APSInt integer(element.getIntOrFloatBitWidth(), isUnsigned(element));
    value.convertToInteger(integer, APFloat::rmTowardZero, &ignored);
    return IntegerAttr::get(element, integer);
  }
  const llvm::fltSemantics &format = real.getFloatSemantics();
  if (value.isNaN() && !APFloat::semanticsHasNaN(format))
    return FloatAttr::get(real, APFloat::getZero(format));
  if (!APFloat::semanticsHasSignedRepr(format) && (value.isNegative() || value.isZero()))
    return FloatAttr::get(real, APFloat::getSmallest(format));
  bool keepsInfinity = value.isInfinity() && APFloat::semanticsHasInf(format);
  bool negative = value.isNegative(), nan = value.isNaN();
  APFloat::opStatus status = APFloat::opOverflow;
  if (keepsInfinity || !value.isInfinity())
    status = value.convert(format, APFloat::rmNearestTiesToEven, &ignored);
  if (!nan && (status & APFloat::opOverflow))
    value = APFloat::getLargest(format, negative);
  return FloatAttr::get(real, value);
}

bool isSplat(ElementsAttr tensor) {
  return tensor.getNumElements() == 1 || isa<SplatElementsAttr>(tensor);
}

FloatElements::FloatElements(ElementsAttr tensor)
    : data(rawData(tensor).data()), bytes(info(tensor.getElementType()).bytes()),
      stride(isSplat(tensor) ? 0 : bytes) {}

double FloatElements::operator[](int64_t index) const {
  using namespace llvm::support::endian;
  const char *element = data + index * stride;
  if (bytes == sizeof(double))
    return std::bit_cast<double>(read64le(element));
  // A bf16 is the upper half of an f32.
  uint32_t bits = bytes == sizeof(float) ? read32le(element) : uint32_t{read16le(element)} << 16;
  return std::bit_cast<float>(bits);
}

} // namespace tenon
