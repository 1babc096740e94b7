#include "compiler/frontends/stablehlo/Syntax.h"

#include "mlir/IR/Builders.h"

using namespace mlir;

namespace tenon::stablehlo {
namespace {

/// Gives the positions of `first`, of 0, 1..., and of `last`.
ParseResult parseLayout(AsmParser &parser, StringRef first, StringRef last, Dims &positions) {
  SMLoc start = parser.getCurrentLocation();
  SmallVector<std::string> labels;
  auto parseLabel = [&]() -> ParseResult {
    StringRef letter;
    int64_t number = 0;
    if (failed(parser.parseOptionalKeyword(&letter)) && parser.parseInteger(number))
      return failure();
    labels.push_back(letter.empty() ? std::to_string(number) : letter.str());
    return success();
  };
  if (parser.parseCommaSeparatedList(AsmParser::Delimiter::Square, parseLabel))
    return failure();
  size_t rank = std::max<size_t>(labels.size(), 2);
  for (size_t role = 0; role < rank; ++role) {
    std::string label = role == 0          ? first.str()
                        : role == rank - 1 ? last.str()
                                           : std::to_string(role - 1);
    auto *found = llvm::find(labels, label);
    if (found == labels.end())
      return parser.emitError(start, "the convolution's layout lacks dimension ") << label;
    positions.push_back(found - labels.begin());
  }
  return success();
}

void printLayout(AsmPrinter &printer, StringRef first, StringRef last,
                 ArrayRef<int64_t> positions) {
  printer << '[';
  llvm::interleaveComma(llvm::seq<int64_t>(positions.size()), printer, [&](int64_t position) {
    size_t role = llvm::find(positions, position) - positions.begin();
    if (role == 0 || role + 1 == positions.size())
      printer << (role == 0 ? first : last);
    else
      printer << role - 1;
  });
  printer << ']';
}

} // namespace

FailureOr<Dims> parseInts(AsmParser &parser) {
  Dims values;
  if (parser.parseCommaSeparatedList(AsmParser::Delimiter::Square,
                                     [&] { return parser.parseInteger(values.emplace_back()); }))
    return failure();
  return values;
}

void printInts(AsmPrinter &printer, ArrayRef<int64_t> values) {
  printer << '[';
  llvm::interleaveComma(values, printer);
  printer << ']';
}

ParseResult parsePlainOp(OpAsmParser &parser, OperationState &state) {
  SmallVector<OpAsmParser::UnresolvedOperand> operands;
  SmallVector<Type> types;
  if (parser.parseOperandList(operands) || parser.parseOptionalAttrDict(state.attributes) ||
      parser.parseColonTypeList(types))
    return failure();
  if (auto function = dyn_cast<FunctionType>(types.front())) {
    state.addTypes(function.getResults());
    return parser.resolveOperands(operands, function.getInputs(), parser.getNameLoc(),
                                  state.operands);
  }
  // The last type is the result's, and that of every operand without one of its own.
  Type rest = types.pop_back_val();
  state.addTypes(rest);
  auto tensor = dyn_cast<RankedTensorType>(rest);
  if (state.name.stripDialect() == "complex" && tensor && isa<ComplexType>(tensor.getElementType()))
    rest = tensor.clone(cast<ComplexType>(tensor.getElementType()).getElementType());
  types.resize(std::max(types.size(), operands.size()), rest);
  return parser.resolveOperands(operands, types, parser.getNameLoc(), state.operands);
}

void printPlainOp(OpAsmPrinter &printer, Operation *op) {
  if (op->getNumOperands() > 0)
    printer << ' ' << op->getOperands();
  printer.printOptionalAttrDict(op->getAttrDictionary().getValue());
  printer << " : ";
  Type result = op->getResult(0).getType();
  if (llvm::count(op->getOperandTypes(), result) == op->getNumOperands())
    printer << result;
  else
    printer.printFunctionalType(op);
}

ParseResult parseSameType(OpAsmParser &parser, Type &operand, Type &result) {
  if (failed(parser.parseOptionalLParen())) {
    ParseResult parsed = parser.parseType(operand);
    result = operand;
    return parsed;
  }
  return failure(parser.parseType(operand) || parser.parseRParen() || parser.parseArrow() ||
                 parser.parseType(result));
}

void printSameType(OpAsmPrinter &printer, Operation *, Type operand, Type result) {
  if (operand != result)
    printer << '(' << operand << ") -> ";
  printer << result;
}

ParseResult parseLeadingOperands(OpAsmParser &parser,
                                 SmallVectorImpl<OpAsmParser::UnresolvedOperand> &operands) {
  while (true) {
    OpAsmParser::UnresolvedOperand operand;
    OptionalParseResult parsed = parser.parseOptionalOperand(operand);
    if (!parsed.has_value())
      return success();
    if (*parsed || parser.parseComma())
      return failure();
    operands.push_back(operand);
  }
}

void printLeadingOperands(OpAsmPrinter &printer, Operation *, OperandRange operands) {
  if (!operands.empty())
    printer << operands << ',';
}

ParseResult parseConvDims(AsmParser &parser, ConvDimsAttr &dims) {
  Dims input, kernel, output;
  if (parseLayout(parser, "b", "f", input) || parser.parseKeyword("x") ||
      parseLayout(parser, "o", "i", kernel) || parser.parseArrow() ||
      parseLayout(parser, "b", "f", output))
    return failure();
  dims = ConvDimsAttr::get(parser.getContext(), input, kernel, output);
  return success();
}

void printConvDims(AsmPrinter &printer, Operation *, ConvDimsAttr dims) {
  printLayout(printer, "b", "f", dims.getInput());
  printer << 'x';
  printLayout(printer, "o", "i", dims.getKernel());
  printer << "->";
  printLayout(printer, "b", "f", dims.getOutput());
}

Attribute ConvDimsAttr::parse(AsmParser &parser, Type) {
  ConvDimsAttr dims;
  if (parser.parseLess() || parseConvDims(parser, dims) || parser.parseGreater())
    return {};
  return dims;
}

void ConvDimsAttr::print(AsmPrinter &printer) const {
  printer << '<';
  printConvDims(printer, nullptr, *this);
  printer << '>';
}

} // namespace tenon::stablehlo
