#include "compiler/frontends/ttmlir/Rule.h"

#include "mlir/IR/Verifier.h"
#include "llvm/ADT/StringExtras.h"

using namespace mlir;

namespace tenon::ttmlir {

NamedAttrList attributesOf(Operation *op) {
  NamedAttrList attributes(op->getAttrDictionary());
  if (auto properties = dyn_cast_if_present<DictionaryAttr>(op->getPropertiesAsAttribute()))
    for (NamedAttribute property : properties)
      attributes.set(property.getName(), property.getValue());
  return attributes;
}

Source::Source(Operation *operation, ttir::Builder &b)
    : operation(operation), b(b), attributes(attributesOf(operation)) {}

Tensor Source::operand(unsigned index) const {
  need(index < operation->getNumOperands(), "at least ", index + 1, " operands");
  return {b, operation->getOperand(index)};
}

Tensor Source::optionalOperand(unsigned place) const {
  Dims sizes = ints("operandSegmentSizes", Dims(operation->getNumOperands(), 1));
  if (place >= sizes.size() || sizes[place] == 0)
    return {};
  unsigned absentBefore = llvm::count(Ints(sizes).take_front(place), 0);
  return operand(place - absentBefore);
}

Shape Source::resultShape() const {
  need(operation->getNumResults() > 0, "a result");
  return shapeOf(operation->getResult(0));
}

Type Source::resultElement() const {
  need(operation->getNumResults() > 0, "a result");
  return elementOf(operation->getResult(0));
}

Dims Source::ints(StringRef name, std::optional<Dims> otherwise) const {
  Attribute given = attribute(name);
  if (!given && otherwise)
    return *otherwise;
  need(given && ttir::isInts(given), "integers in `", name, "`");
  return ttir::toInts(given);
}

int64_t Source::integer(StringRef name, std::optional<int64_t> otherwise) const {
  if (!attribute(name) && otherwise)
    return *otherwise;
  Dims values = ints(name);
  need(values.size() == 1, "one integer in `", name, "`");
  return values[0];
}

double Source::number(StringRef name, std::optional<double> otherwise) const {
  if (!attribute(name) && otherwise)
    return *otherwise;
  if (auto real = dyn_cast_if_present<FloatAttr>(attribute(name)))
    return real.getValueAsDouble();
  return integer(name);
}

StringRef Source::choice(StringRef name, ArrayRef<StringRef> choices) const {
  if (!attribute(name))
    return choices.front();
  StringRef given;
  if (auto string = dyn_cast<StringAttr>(attribute(name)))
    given = string;
  if (auto enumerated = dyn_cast<OpaqueAttr>(attribute(name)))
    given = enumerated.getAttrData().split('<').second.rtrim('>');
  need(llvm::is_contained(choices, given), "`", name, "` to be one of ", llvm::join(choices, ", "));
  return given;
}

Tensor Source::createVerified(StringRef name, ValueRange operands, Type type,
                              ArrayRef<NamedAttribute> attributes) const {
  Operation *made = b.builder.create(OperationState(b.location, name, operands, type, attributes));
  std::string problem;
  ScopedDiagnosticHandler handler(made->getContext(),
                                  [&](Diagnostic &error) { problem = error.str(); });
  bool holds = succeeded(verify(made));
  need(holds, "to be a valid ", name, ", but ", problem);
  return {b, made->getResult(0)};
}

Type promoteTypes(Type first, Type second) {
  MLIRContext *context = first.getContext();
  const ElementInfo &x = info(first), &y = info(second);
  if (x.isComplex() != y.isComplex()) {
    if (first.isF64() || second.isF64())
      return ComplexType::get(Float64Type::get(context));
    return x.isComplex() ? first : second;
  }
  if (x.isFloat() != y.isFloat())
    return x.isFloat() ? first : second;
  // Neither of bf16 and f16 holds the other.
  if (x.isFloat() && x.bits == y.bits && first != second)
    return Float32Type::get(context);
  const ElementInfo &withSign = x.isSigned() ? x : y, &other = x.isSigned() ? y : x;
  if (withSign.isSigned() && other.typeClass == TypeClass::Unsigned &&
      other.bits >= withSign.bits) {
    need(other.bits < 64, "operands that one type can hold");
    return IntegerType::get(context, 2 * other.bits);
  }
  return x.bits >= y.bits ? first : second;
}

Dims windowSizes(const Source &op, StringRef name, size_t count, int64_t least) {
  Dims values = op.ints(name);
  auto isInRange = [&](int64_t value) { return least <= value && value <= INT32_MAX; };
  need(!values.empty() && count % values.size() == 0 && llvm::all_of(values, isInRange), count,
       " values of at least ", least, " in `", name, "`");
  return ttir::repeatInts(values, count);
}

} // namespace tenon::ttmlir
