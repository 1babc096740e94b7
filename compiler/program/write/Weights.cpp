#include "compiler/program/write/Weights.h"

#include "compiler/support/Types.h"
#include "format/Weights.h"

#include "mlir/IR/DialectResourceBlobManager.h"

using namespace mlir;

namespace tenon {

base::TensorType toRuntimeType(Type tensor) {
  auto type = cast<RankedTensorType>(tensor);
  return {*toElementType(type.getElementType()), type.getShape().vec()};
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
