#include "compiler/stablehlo/ShardingOps.h"

using namespace mlir;

namespace tenon::sdy {

using namespace stablehlo; // For the generated parsers and printers.

namespace {

/// Passes over one token of an annotation, if there is one that it can hold.
bool skipToken(OpAsmParser &parser) {
  std::string word;
  StringAttr symbol;
  APInt number;
  for (auto parse : {&AsmParser::parseOptionalLSquare, &AsmParser::parseOptionalRSquare,
                     &AsmParser::parseOptionalLBrace, &AsmParser::parseOptionalRBrace,
                     &AsmParser::parseOptionalLParen, &AsmParser::parseOptionalRParen,
                     &AsmParser::parseOptionalComma, &AsmParser::parseOptionalEqual,
                     &AsmParser::parseOptionalColon, &AsmParser::parseOptionalQuestion})
    if (succeeded((parser.*parse)()))
      return true;
  if (succeeded(parser.parseOptionalKeywordOrString(&word)) ||
      succeeded(parser.parseOptionalSymbolName(symbol)))
    return true;
  OptionalParseResult parsed = parser.parseOptionalInteger(number);
  return parsed.has_value() && succeeded(*parsed);
}

/// `<...>`, kept as the text of `#sdy.mnemonic<...>`.
ParseResult parseAnnotation(OpAsmParser &parser, Attribute &annotation, StringRef mnemonic) {
  const char *begin = parser.getCurrentLocation().getPointer(), *last = begin;
  if (parser.parseLess())
    return failure();
  for (int depth = 1; depth > 0;) {
    last = parser.getCurrentLocation().getPointer();
    if (succeeded(parser.parseOptionalLess()))
      ++depth;
    else if (skipToken(parser))
      continue;
    else if (parser.parseGreater())
      return failure();
    else
      --depth;
  }
  Builder &builder = parser.getBuilder();
  annotation =
      OpaqueAttr::get(builder.getStringAttr("sdy"), mnemonic.str() + std::string(begin, last + 1),
                      builder.getNoneType());
  return success();
}

void printAnnotation(OpAsmPrinter &printer, Operation *, Attribute annotation, StringRef mnemonic) {
  auto text = dyn_cast<OpaqueAttr>(annotation);
  printer << (text ? text.getAttrData().substr(mnemonic.size()) : "<>");
}

} // namespace

bool ShardingGroupOp::check(stablehlo::Checker &) { return true; }
stablehlo::Lowered ShardingGroupOp::lower(stablehlo::Lowering &) { return stablehlo::Values(); }

} // namespace tenon::sdy

#include "compiler/stablehlo/ShardingOps.inc"
