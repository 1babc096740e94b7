#include "compiler/frontends/ttmlir/Rule.h"

#include "mlir/IR/Verifier.h"
#include "llvm/ADT/StringExtras.h"

using namespace mlir;

namespace tenon::ttmlir {

Source::Source(Operation *op, ttir::Builder &b)
    : op(op), b(b), attributes(op->getAttrDictionary()) {
  if (auto properties = dyn_cast_if_present<DictionaryAttr>(op->getPropertiesAsAttribute()))
    for (NamedAttribute property : properties)
      attributes.set(property.getName(), property.getValue());
}

Array Source::operator[](unsigned index) const {
  need(index < op->getNumOperands(), "at least ", index + 1, " operands");
  return {b, op->getOperand(index)};
}

std::optional<Array> Source::optional(unsigned place) const {
  Shape sizes = ints("operandSegmentSizes", Shape(op->getNumOperands(), 1));
  if (place >= sizes.size() || sizes[place] == 0)
    return std::nullopt;
  return (*this)[place - llvm::count(Ints(sizes).take_front(place), 0)];
}

Ints Source::shape() const {
  need(op->getNumResults() > 0, "a result");
  return shapeOf(op->getResult(0));
}

Type Source::element() const {
  need(op->getNumResults() > 0, "a result");
  return elementOf(op->getResult(0));
}

Shape Source::ints(StringRef name, std::optional<Shape> otherwise) const {
  need(get(name) ? ttir::isInts(get(name)) : otherwise.has_value(), "integers in `", name.str(),
       "`");
  return get(name) ? ttir::toInts(get(name)) : *otherwise;
}

int64_t Source::integer(StringRef name, std::optional<int64_t> otherwise) const {
  Shape values = ints(name, otherwise ? std::optional(Shape{*otherwise}) : std::nullopt);
  need(values.size() == 1, "one integer in `", name.str(), "`");
  return values[0];
}

double Source::number(StringRef name, std::optional<double> otherwise) const {
  if (auto real = dyn_cast_if_present<FloatAttr>(get(name)))
    return real.getValueAsDouble();
  return get(name) || !otherwise ? integer(name) : *otherwise;
}

StringRef Source::choice(StringRef name, ArrayRef<StringRef> choices) const {
  StringRef given = get(name) ? "" : choices.front();
  if (auto string = dyn_cast_if_present<StringAttr>(get(name)))
    given = string;
  if (auto enumerated = dyn_cast_if_present<OpaqueAttr>(get(name)))
    given = enumerated.getAttrData().split('<').second.rtrim('>');
  need(llvm::is_contained(choices, given), "`", name.str(), "` to be one of ",
       llvm::join(choices, ", "));
  return given;
}

Array Source::create(StringRef name, ValueRange operands, Ints shape,
                     ArrayRef<NamedAttribute> attributes) const {
  Operation *made = b.builder.create(
      OperationState(b.location, name, operands,
                     RankedTensorType::get(shape, elementOf(operands[0])), attributes));
  std::string problem;
  ScopedDiagnosticHandler handler(op->getContext(),
                                  [&](Diagnostic &error) { problem = error.str(); });
  bool holds = succeeded(verify(made));
  need(holds, "to be a valid ", name.str(), ", but ", problem);
  return {b, made->getResult(0)};
}

} // namespace tenon::ttmlir
