#include "compiler/support/sizes/Attributes.h"

#include "compiler/support/sizes/Symbols.h"

MLIR_DEFINE_EXPLICIT_TYPE_ID(tenon::SizeDialect)
MLIR_DEFINE_EXPLICIT_TYPE_ID(tenon::SizeListAttr)
MLIR_DEFINE_EXPLICIT_TYPE_ID(tenon::SymbolsAttr)

using namespace mlir;

namespace tenon {

struct SizeListStorage : AttributeStorage {
  using KeyTy = ArrayRef<Size>;

  explicit SizeListStorage(KeyTy sizes) : sizes(sizes) {}
  bool operator==(KeyTy other) const { return sizes == other; }
  static SizeListStorage *construct(AttributeStorageAllocator &allocator, KeyTy sizes) {
    return new (allocator.allocate<SizeListStorage>()) SizeListStorage(allocator.copyInto(sizes));
  }

  KeyTy sizes;
};

SizeDialect::SizeDialect(MLIRContext *context)
    : Dialect(getDialectNamespace(), context, TypeID::get<SizeDialect>()),
      symbols(std::make_unique<Symbols>()) {
  addAttributes<SizeListAttr, SymbolsAttr>();
}

SizeDialect::~SizeDialect() = default;

Symbols &Symbols::of(MLIRContext *context) {
  return *context->getOrLoadDialect<SizeDialect>()->symbols;
}

SizeListAttr SizeListAttr::get(MLIRContext *context, const Shape &sizes) {
  return Base::get(context, ArrayRef<Size>(sizes));
}

Shape SizeListAttr::getSizes() const { return getImpl()->sizes; }

RankedTensorType tensorType(const Shape &shape, Type element) {
  Dims dims;
  bool hasFormulas = false;
  for (Size size : shape) {
    dims.push_back(size.isStatic() ? size.staticValue() : ShapedType::kDynamic);
    hasFormulas |= !size.isStatic() && !size.isUnknown();
  }
  Attribute encoding = hasFormulas ? SizeListAttr::get(element.getContext(), shape) : nullptr;
  return RankedTensorType::get(dims, element, encoding);
}

Shape shapeOf(RankedTensorType type) {
  if (auto formulas = dyn_cast_if_present<SizeListAttr>(type.getEncoding()))
    return formulas.getSizes();
  Shape shape;
  for (int64_t size : type.getShape())
    shape.push_back(ShapedType::isDynamic(size) ? Size::unknown() : size);
  return shape;
}

bool hasKnownShape(RankedTensorType type) {
  if (!isa_and_present<SizeListAttr>(type.getEncoding()))
    return type.hasStaticShape();
  Shape shape = shapeOf(type);
  auto agrees = [](Size size, int64_t dim) {
    return ShapedType::isDynamic(dim) ? !size.isStatic() && !size.isUnknown() : size == dim;
  };
  return llvm::equal(shape, type.getShape(), agrees);
}

Attribute toAttribute(MLIRContext *context, Size size) {
  if (size.isStatic())
    return IntegerAttr::get(IntegerType::get(context, 64), size.staticValue());
  return SizeListAttr::get(context, size);
}

bool isSize(Attribute attribute) {
  if (auto list = dyn_cast<SizeListAttr>(attribute))
    return list.getSizes().size() == 1;
  auto integer = dyn_cast<IntegerAttr>(attribute);
  return integer && integer.getType().isInteger(64);
}

Size toSize(Attribute attribute) {
  if (auto list = dyn_cast<SizeListAttr>(attribute))
    return list.getSizes().front();
  return cast<IntegerAttr>(attribute).getValue().getSExtValue();
}

} // namespace tenon
