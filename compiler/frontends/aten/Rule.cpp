#include "compiler/frontends/aten/Rule.h"

#include "compiler/support/Constants.h"

using namespace mlir;
using namespace tenon::ttir;

namespace tenon::aten {
namespace {

bool isNarrowFloat(Type element) { return info(element).isFloat() && info(element).bits < 32; }

/// A constant that is not left to the folder, so that rewrites see its value from the start.
Tensor roundedConstant(ttir::Builder &b, APFloat value, FloatType element) {
  bool isInexact = false;
  if (isNarrowFloat(element))
    value.convert(APFloat::IEEEsingle(), APFloat::rmNearestTiesToEven, &isInexact);
  value.convert(element.getFloatSemantics(), APFloat::rmNearestTiesToEven, &isInexact);
  return b.scalar(element, value.bitcastToAPInt());
}

Tensor withSize(Tensor x, int64_t dim, Size size) {
  Size own = x.size(dim);
  if (own == size)
    return x;
  need(demand(size <= own) && demand(own <= size), "the size ", size, " in the shape ", x.shape());
  return x.builder().sliceDim(x, dim, 0, size);
}

Shape withoutOnes(Shape shape) {
  llvm::erase(shape, Size(1));
  return shape;
}

} // namespace

Call::Call(Operation *operation, ttir::Builder &b) : b(b), operation(operation) {
  need(operation->getNumRegions() == 0, "no regions");
  need(llvm::all_of(operation->getOperandTypes(), isStorableTensor), "tensors as operands");
  Shape open = has("aten.sizes") ? sizes("aten.sizes") : Shape();
  for (Type type : operation->getResultTypes()) {
    auto tensor = dyn_cast<RankedTensorType>(type);
    need(tensor && toElementType(tensor.getElementType()), "results of a supported element type");
    Shape &shape = shapes.emplace_back(shapeOf(tensor));
    for (Size &size : shape) {
      if (!size.isUnknown())
        continue;
      need(!open.empty() && demand(open.front() >= 0), "a size for each `?` in `aten.sizes`");
      size = open.front();
      open = open.drop_front();
    }
    need(isStorableTensor(tensorType(shape, tensor.getElementType())), "a smaller result");
  }
}

Attribute Call::argument(Name name) const {
  need(has(name), "the argument `", name, "`");
  return operation->getAttr(name);
}

ArrayAttr Call::list(Name name) const {
  auto elements = dyn_cast<ArrayAttr>(argument(name));
  need(elements != nullptr, "a list for `", name, "`");
  return elements;
}

Tensor Call::operand(Attribute attribute, StringRef kind) const {
  auto reference = dyn_cast<OpaqueAttr>(attribute);
  StringRef text = reference ? reference.getAttrData() : "";
  if (!text.consume_front(kind))
    return {};
  unsigned index = 0;
  bool isIndex = text.consume_front("<") && text.consume_back(">") && !text.getAsInteger(10, index);
  need(isIndex && index < operation->getNumOperands(), "an operand for ", attribute);
  return {b, operation->getOperand(index)};
}

Tensor Call::toTensor(Name name, Attribute attribute) const {
  Tensor tensor = operand(attribute, "tensor");
  need(bool(tensor), "a tensor for `", name, "`");
  return tensor;
}

Tensors Call::tensors(Name name) const {
  Tensors all;
  for (Attribute element : list(name))
    all.push_back(isa<UnitAttr>(element) ? Tensor() : toTensor(name, element));
  return all;
}

bool Call::isNumber(Name name) const { return !operand(argument(name), "tensor"); }

std::optional<double> Call::constant(Name name) const {
  if (auto real = dyn_cast<FloatAttr>(argument(name)))
    return real.getValueAsDouble();
  if (isa<IntegerAttr>(argument(name)))
    return double(integer(name));
  return std::nullopt;
}

double Call::real(Name name) const {
  std::optional<double> value = constant(name);
  need(value.has_value(), "a constant for `", name, "`");
  return *value;
}

Tensor Call::as(Name name, Type element) const {
  Attribute value = argument(name);
  if (Tensor number = operand(value, "number"))
    return convert(number.expectRank(0), element);
  if (auto complex = dyn_cast<DenseElementsAttr>(value);
      complex && isStorableTensor(complex.getType()))
    return convert(b.constant(complex).expectRank(0), element);
  if (!constant(name))
    return convert(tensor(name), element);

  Type i64 = b.builder.getI64Type();
  auto whole = isa<IntegerAttr>(value) ? b.builder.getI64IntegerAttr(integer(name)) : nullptr;
  if (auto real = dyn_cast<FloatType>(element); real && real.getWidth() >= 16)
    return roundedConstant(b, whole ? exactValue(whole) : APFloat(*constant(name)), real);
  if (!whole)
    return convert(b.scalar(b.builder.getF64Type(), *constant(name)), element);
  bool isInteger = element.isInteger() && !info(element).isBool();
  return convert(b.size(whole.getInt(), isInteger ? element : i64), element);
}

Size Call::toSize(Name name, Attribute attribute) const {
  if (auto truth = dyn_cast<BoolAttr>(attribute))
    return truth.getValue();
  if (isa<IntegerAttr>(attribute) && isSize(attribute))
    return tenon::toSize(attribute);
  Tensor number = operand(attribute, "number");
  need(number && number.rank() == 0 && number.element().isInteger(64), "an integer for `", name,
       "`");
  if (auto symbolic = number.getDefiningOp<SizeOp>())
    return symbolic.getValue();
  ElementsAttr known = splatValue(number);
  need(known != nullptr, "`", name, "` to follow from the shapes of the inputs");
  return elementBits(known, 0).getSExtValue();
}

Shape Call::sizes(Name name) const {
  if (!isa<ArrayAttr>(argument(name)))
    return size(name);
  return llvm::map_to_vector(list(name), [&](Attribute element) { return toSize(name, element); });
}

Dims Call::ints(Name name, int64_t count, int64_t least) const {
  Dims values = ints(name);
  if (values.size() == 1)
    values = Dims(count, values.front());
  auto isInRange = [&](int64_t value) { return least <= value && value <= INT32_MAX; };
  need(std::ssize(values) == count && llvm::all_of(values, isInRange), count,
       " values of at least ", least, " for `", name, "`, not ", values);
  return values;
}

StringRef Call::text(Name name) const {
  auto string = dyn_cast<StringAttr>(argument(name));
  need(string != nullptr, "text for `", name, "`");
  return string.getValue();
}

Type Call::type(Name name) const {
  auto type = dyn_cast<TypeAttr>(argument(name));
  need(type && toElementType(type.getValue()), "an element type for `", name, "`");
  return type.getValue();
}

const Shape &Call::shape(unsigned result) const {
  need(result < shapes.size(), "more results");
  return shapes[result];
}

Type Call::element(unsigned result) const {
  need(result < shapes.size(), "more results");
  return elementOf(operation->getResult(result));
}

Tensor convert(Tensor x, Type element) {
  if (x.element() == element)
    return x;
  OpBuilder &builder = x.builder().builder;
  const ElementInfo &from = info(x.element()), &to = info(element);
  if (from.isComplex() && to.isBool())
    return real(x).toBool() | imag(x).toBool();
  if (from.isComplex() && !to.isComplex())
    return convert(real(x), element);
  // PyTorch reaches each narrow type by way of one of 32 bits, and so rounds twice, or wraps.
  if (isNarrowFloat(element))
    x = x.to(builder.getF32Type());
  else if (from.isFloat() && element.isInteger() && !to.isBool() && to.bits < 32)
    x = x.to(builder.getI32Type());
  if (auto noInfinity = dyn_cast<Float8E4M3FNType>(element)) {
    double largest = APFloat::getLargest(noInfinity.getFloatSemantics()).convertToDouble();
    x = clip(x, -largest, largest);
  }
  return x.to(element);
}

Type computeType(Type element) { return isNarrowFloat(element) ? atLeastF32(element) : element; }

Tensor operand(const Call &op, Call::Name name, Type common) {
  return align(widen(op.as(name, common)), op.shape());
}

Tensor fit(Tensor x, const Shape &shape) {
  if (x.shape() == shape)
    return x;
  Shape wanted = withoutOnes(shape), own = withoutOnes(x.shape());
  // PyTorch may know that a size is 1, as that of `x[-1:]` is unless `x` is empty.
  if (own.size() != wanted.size() && x.rank() == std::ssize(shape)) {
    wanted = shape;
    own = x.shape();
  }
  need(own.size() == wanted.size(), "the shape ", shape, " where it has ", x.shape());
  if (own == wanted)
    return x.reshape(shape);
  x = x.reshape(own);
  for (auto [dim, size] : llvm::enumerate(wanted))
    x = withSize(x, dim, size);
  return x.reshape(shape);
}

Tensor align(Tensor x, const Shape &shape) {
  need(x.rank() <= std::ssize(shape), "a tensor that broadcasts to ", shape, ", not ", x.shape());
  for (auto [dim, size] : llvm::enumerate(shape.take_back(x.rank())))
    if (x.size(dim) != 1)
      x = withSize(x, dim, size);
  return x;
}

} // namespace tenon::aten
