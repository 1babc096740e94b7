// Sizes as text. A module with symbols lists them, with the constraints, in one attribute:
//
//   #size.symbols<dimension(b, 0, 0, 2), dimension(s, 0, 1, 128),
//                 nonnegative(s - 4, "the slice needs s >= 4")>
//
// A dimension has its symbol, argument, position in the shape and typical value.
#include "compiler/support/sizes/Attributes.h"
#include "compiler/support/sizes/Symbols.h"

#include "mlir/IR/DialectImplementation.h"
#include "llvm/ADT/StringExtras.h"

using namespace mlir;

namespace tenon {
namespace {

void print(raw_ostream &stream, Size size, int depth);

/// A maximum is kept as the negated minimum of the negated operands.
bool isMaximum(const Atom *atom) {
  return atom->kind == Atom::Kind::Minimum && atom->lhs.terms().front().coefficient < 0;
}

void print(raw_ostream &stream, const Atom &atom, int depth) {
  if (atom.kind == Atom::Kind::Symbol) {
    stream << atom.name;
    return;
  }
  int sign = isMaximum(&atom) ? -1 : 1;
  stream << (atom.kind == Atom::Kind::Quotient ? "floordiv(" : sign < 0 ? "max(" : "min(");
  print(stream, atom.lhs * sign, depth + 1);
  stream << ", ";
  print(stream, atom.rhs * sign, depth + 1);
  stream << ")";
}

void print(raw_ostream &stream, Size size, int depth) {
  if (size.isStatic()) {
    stream << size.staticValue();
    return;
  }
  // Operands are shared, so the text could be exponentially long.
  constexpr uint64_t maxLength = 1 << 14;
  if (size.isUnknown() || (depth > 0 && stream.tell() > maxLength)) {
    stream << "?";
    return;
  }
  for (auto [index, term] : llvm::enumerate(size.terms())) {
    bool isNegative = (term.coefficient < 0) != (llvm::count_if(term.factors, isMaximum) % 2 == 1);
    if (index > 0)
      stream << (isNegative ? " - " : " + ");
    else if (isNegative)
      stream << "-";
    llvm::ListSeparator times(" * ");
    uint64_t magnitude = llvm::AbsoluteValue(term.coefficient);
    if (magnitude != 1 || term.factors.empty())
      stream << times << magnitude;
    for (const Atom *atom : llvm::reverse(term.factors)) {
      stream << times;
      print(stream, *atom, depth);
    }
  }
}

class Parser {
public:
  explicit Parser(AsmParser &parser) : parser(parser), symbols(Symbols::of(parser.getContext())) {}

  ParseResult parseSum(Size &sum) {
    sum = 0;
    int sign = succeeded(parser.parseOptionalMinus()) ? -1 : 1;
    while (true) {
      Size product = sign;
      do {
        Size factor;
        if (parseFactor(factor))
          return failure();
        product *= factor;
      } while (succeeded(parser.parseOptionalStar()));
      sum += product;
      if (succeeded(parser.parseOptionalPlus()))
        sign = 1;
      else if (succeeded(parser.parseOptionalMinus()))
        sign = -1;
      else
        return success();
    }
  }

  ParseResult parseEntryOfSymbols() {
    StringRef keyword;
    if (parser.parseKeyword(&keyword) || parser.parseLParen())
      return failure();
    ParseResult parsed = keyword == "dimension" ? parseDimension() : parseConstraint(keyword);
    return failure(parsed || parser.parseRParen());
  }

private:
  InFlightDiagnostic error() { return parser.emitError(parser.getCurrentLocation()); }

  ParseResult parseFactor(Size &factor) {
    StringRef name;
    if (failed(parser.parseOptionalKeyword(&name))) {
      int64_t constant = 0;
      ParseResult parsed = parser.parseInteger(constant);
      factor = constant;
      return parsed;
    }
    if (failed(parser.parseOptionalLParen())) {
      factor = symbolNamed(name).asSize();
      return success();
    }
    Size lhs, rhs;
    if (parseSum(lhs) || parser.parseComma() || parseSum(rhs) || parser.parseRParen())
      return failure();
    if (name == "floordiv")
      factor = lhs / rhs;
    else if (name == "min")
      factor = min(lhs, rhs);
    else if (name == "max")
      factor = max(lhs, rhs);
    else
      return error() << "a size has no function `" << name << "`";
    return success();
  }

  Atom &symbolNamed(StringRef name) {
    Atom *known = symbols.findSymbol(name);
    return known ? *known : symbols.addSymbol(name.str(), /*typical=*/128);
  }

  ParseResult parseDimension() {
    StringRef name;
    if (parser.parseKeyword(&name))
      return failure();
    OpenDimension open{&symbolNamed(name), 0, 0};
    for (int64_t *number : {&open.argument, &open.dim, &open.symbol->typical})
      if (parser.parseComma() || parser.parseInteger(*number))
        return failure();
    symbols.openDimensions.push_back(open);
    return success();
  }

  ParseResult parseConstraint(StringRef keyword) {
    if (keyword != "zero" && keyword != "nonnegative")
      return error() << "expected `dimension`, `zero` or `nonnegative`";
    Constraint constraint{.margin = 0, .isEquation = keyword == "zero"};
    if (parseSum(constraint.margin) || parser.parseComma() ||
        parser.parseString(&constraint.message))
      return failure();
    while (succeeded(parser.parseOptionalComma()))
      if (parseSum(constraint.shown.emplace_back()))
        return failure();
    symbols.constrain(constraint);
    return success();
  }

  AsmParser &parser;
  Symbols &symbols;
};

void printSymbols(const Symbols &symbols, AsmPrinter &printer) {
  llvm::ListSeparator comma;
  for (auto [symbol, argument, dim] : symbols.openDimensions)
    printer << StringRef(comma) << "dimension(" << symbol->name << ", " << argument << ", " << dim
            << ", " << symbol->typical << ")";
  for (const Constraint &constraint : symbols.constraints()) {
    printer << StringRef(comma) << (constraint.isEquation ? "zero(" : "nonnegative(")
            << constraint.margin.str() << ", ";
    printer.printString(constraint.describe());
    for (Size size : constraint.shown)
      printer << ", " << size.str();
    printer << ")";
  }
}

} // namespace

std::string Size::str() const {
  std::string text;
  llvm::raw_string_ostream stream(text);
  print(stream, *this, /*depth=*/0);
  return text;
}

raw_ostream &operator<<(raw_ostream &stream, Size size) { return stream << size.str(); }

Attribute SizeDialect::parseAttribute(DialectAsmParser &parser, Type) const {
  if (!symbols->allowsText) {
    parser.emitError(parser.getNameLoc(), "a model cannot hold formulas of sizes; write `?`");
    return nullptr;
  }
  Parser sizes(parser);
  auto parseList = [&](function_ref<ParseResult()> parseEntry) {
    return succeeded(parser.parseCommaSeparatedList(AsmParser::Delimiter::LessGreater, parseEntry));
  };
  if (succeeded(parser.parseOptionalKeyword("symbols"))) {
    bool isParsed = parseList([&] { return sizes.parseEntryOfSymbols(); });
    return isParsed ? SymbolsAttr::get(getContext()) : nullptr;
  }
  Shape list;
  if (parser.parseKeyword("list") ||
      !parseList([&] { return sizes.parseSum(list.emplace_back()); }))
    return nullptr;
  return SizeListAttr::get(getContext(), list);
}

void SizeDialect::printAttribute(Attribute attribute, DialectAsmPrinter &printer) const {
  if (auto list = dyn_cast<SizeListAttr>(attribute)) {
    std::string bracketed = list.getSizes().str();
    printer << "list<" << StringRef(bracketed).drop_front().drop_back() << ">";
    return;
  }
  printer << "symbols<";
  printSymbols(*symbols, printer);
  printer << ">";
}

} // namespace tenon
