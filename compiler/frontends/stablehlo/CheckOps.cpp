#include "compiler/frontends/stablehlo/CheckOps.h"

using namespace mlir;

namespace tenon::check {
namespace {

ParseResult parseOptions(OpAsmParser &parser, NamedAttrList &attributes) {
  Builder &b = parser.getBuilder();
  while (succeeded(parser.parseOptionalComma())) {
    StringRef name;
    Attribute value;
    if (parser.parseKeyword(&name) || parser.parseEqual() ||
        parser.parseAttribute(value, name == "tolerance" ? Type(b.getF64Type())
                                                         : b.getIntegerType(64, false)))
      return failure();
    attributes.set(name, value);
  }
  return parser.parseOptionalAttrDict(attributes);
}

void printOptions(OpAsmPrinter &printer, Operation *, DictionaryAttr attributes) {
  printer.printOptionalAttrDict(attributes.getValue(), {"value"});
}

} // namespace
} // namespace tenon::check

#include "compiler/frontends/stablehlo/CheckOps.inc"
