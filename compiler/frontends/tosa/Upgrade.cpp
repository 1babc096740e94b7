#include "compiler/frontends/tosa/Upgrade.h"

#include "compiler/frontends/tosa/Converter.h"
#include "compiler/support/Constants.h"
#include "compiler/support/Limits.h"

#include "mlir/AsmParser/AsmParser.h"
#include "mlir/AsmParser/AsmParserState.h"
#include "mlir/Dialect/Quant/IR/Quant.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/FormatVariadic.h"
#include "llvm/Support/SourceMgr.h"

using namespace mlir;

namespace tenon::tosa {

//===--- Patches of the text ---===//
//
// MLIR 22 drops these two spellings while it parses, with no error and no hook, so the parsed op no
// longer holds them. Each patch turns two characters into spaces.

namespace {

/// Calls `patch` with the text from each `start` up to the next `}`, and with its offset.
void forEachUpToBrace(StringRef text, StringRef start,
                      function_ref<void(StringRef, size_t)> patch) {
  size_t begin = text.find(start);
  while (begin != StringRef::npos) {
    size_t end = text.find('}', begin);
    patch(text.slice(begin, end), begin);
    begin = text.find(start, end);
  }
}

/// `"tosa.clamp"(%x) <{min_int = 0}>` loses its angle brackets. The parser drops a property that
/// the op does not have, but keeps such an attribute.
void exposeOldClamps(std::string &text) {
  forEachUpToBrace(text, "\"tosa.clamp\"", [&](StringRef op, size_t offset) {
    size_t opening = op.find("<{"), closing = offset + op.size();
    if (opening != StringRef::npos && mayHaveOldClamps(op) &&
        StringRef(text).substr(closing).starts_with("}>")) {
      text[offset + opening] = ' ';
      text[closing + 1] = ' ';
    }
  });
}

/// `tosa.maximum %x, %y {nan_mode = "IGNORE"}`, as MLIR 20 and 21 write it, loses its quotes. The
/// parser drops the string, and NaN would then propagate. In the generic form it is an error.
void unquoteNanModes(std::string &text) {
  forEachUpToBrace(text, "tosa.", [&](StringRef ops, size_t offset) {
    // Only the last of these ops has attributes.
    auto [before, value] = ops.rsplit("nan_mode");
    size_t name = offset + before.rfind("tosa.");
    bool isGeneric = name > 0 && text[name - 1] == '"';
    value = value.ltrim(" =");
    size_t closing = value.find('"', 1);
    if (isGeneric || !value.starts_with('"') || closing == StringRef::npos)
      return;
    size_t opening = value.data() - text.data();
    text[opening] = ' ';
    text[opening + closing] = ' ';
  });
}

} // namespace

void adaptOldText(std::string &text) {
  exposeOldClamps(text);
  unquoteNanModes(text);
}

//===--- Clamps ---===//

bool mayHaveOldClamps(StringRef text) {
  return text.contains("min_int") || text.contains("min_fp");
}

namespace {

/// Removes both old attributes of a bound. Gives the one for `element`, or null.
TypedAttr takeOldBound(ClampOp op, const std::string &side, Type element) {
  Attribute integer = op->removeAttr(side + "_int");
  Attribute real = op->removeAttr(side + "_fp");
  Attribute bound = element.isInteger() ? integer : real;
  return isa_and_present<IntegerAttr, FloatAttr>(bound) ? cast<TypedAttr>(bound) : nullptr;
}

void upgradeClamp(ClampOp op) {
  if (op->getNumOperands() != 1)
    return;
  Type element = getElementTypeOrSelf(op->getOperand(0));
  if (!element.isInteger(48))
    element = Converter::storedType(element);
  TypedAttr min = takeOldBound(op, "min", element);
  TypedAttr max = takeOldBound(op, "max", element);
  if (!min || !max || !element.isIntOrFloat())
    return;
  // Saturation could make inverted bounds equal.
  if (exactValue(min) > exactValue(max)) {
    op.emitOpError("needs min <= max, but has ") << min << " and " << max;
    return;
  }
  op.setMinValAttr(saturateTo(element, exactValue(min)));
  op.setMaxValAttr(saturateTo(element, exactValue(max)));
}

} // namespace

void upgradeClamps(Operation *root) { root->walk(upgradeClamp); }

//===--- All other old syntax is only named ---===//

namespace {

constexpr StringLiteral droppedOperators[] = {"tosa.div",           "tosa.fully_connected",
                                              "tosa.int_div",       "tosa.reduce_prod",
                                              "tosa.variable.read", "tosa.variable.write"};

/// The number of operands that an operator had, where 1.0 has another. Most gained their zero
/// points or shapes, which had been attributes.
constexpr std::pair<StringLiteral, size_t> oldOperandCounts[] = {
    {"tosa.avg_pool2d", 1}, {"tosa.conv2d", 3},
    {"tosa.conv3d", 3},     {"tosa.depthwise_conv2d", 3},
    {"tosa.matmul", 2},     {"tosa.mul", 2},
    {"tosa.negate", 1},     {"tosa.pad", 2},
    {"tosa.rescale", 1},    {"tosa.rescale", 3},
    {"tosa.reshape", 1},    {"tosa.resize", 1},
    {"tosa.slice", 1},      {"tosa.tile", 1},
    {"tosa.transpose", 2},  {"tosa.transpose_conv2d", 3}};

bool isOld(StringRef name, size_t operands) {
  return llvm::is_contained(droppedOperators, name) ||
         llvm::any_of(oldOperandCounts,
                      [&](auto old) { return old.first == name && old.second == operands; });
}

bool isOld(Operation *op) {
  // `values` was called `value`.
  if (isa<ConstOp, ConstShapeOp>(op))
    return !op->getAttr("values");
  return isOld(op->getName().getStringRef(), op->getNumOperands());
}

/// For the op that the parser has refused, whose name begins `text`.
bool beginsWithOldOp(StringRef text) {
  StringRef head = text.take_front(text.find_first_of("{:\n")).ltrim('"');
  StringRef name = head.take_front(head.find_first_of("\" "));
  return isOld(name, head.count('%'));
}

/// Parses `text` again, without verifying it. Gives the line of the first old op among those that
/// are parsed and the one at which the parser stops, or 0.
unsigned findOldOp(StringRef text) {
  MLIRContext context(MLIRContext::Threading::DISABLED);
  context.loadDialect<TosaDialect, func::FuncDialect, quant::QuantDialect>();
  context.allowUnregisteredDialects();
  llvm::SourceMgr sources;
  unsigned buffer = sources.AddNewSourceBuffer(llvm::MemoryBuffer::getMemBufferCopy(text), {});
  AsmParserState parsed;
  auto firstOldLine = [&]() -> unsigned {
    for (const AsmParserState::OperationDefinition &definition : parsed.getOpDefs())
      if (isOld(definition.op))
        return sources.FindLineNumber(definition.loc.Start);
    return 0;
  };

  // The parser frees its ops when it fails, so they are looked at during its first error.
  std::optional<unsigned> line;
  ScopedDiagnosticHandler atError(&context, [&](Diagnostic &error) {
    if (line)
      return;
    line = firstOldLine();
    auto place = dyn_cast<FileLineColLoc>(error.getLocation());
    if (*line > 0 || !place)
      return;
    SMLoc at = sources.FindLocForLineAndColumn(buffer, place.getLine(), place.getColumn());
    if (at.isValid() && beginsWithOldOp(at.getPointer()))
      line = place.getLine();
  });
  Block block;
  ParserConfig config(&context, /*verifyAfterParse=*/false);
  if (failed(verifyTextLimits(text, StringAttr::get(&context))) ||
      failed(parseAsmSourceFile(sources, &block, config, &parsed)))
    return line.value_or(0);
  return firstOldLine();
}

} // namespace

std::string explainOldSyntax(StringRef text) {
  unsigned line = text.contains("tosa.") ? findOldOp(text) : 0;
  if (line == 0)
    return "";
  return llvm::formatv(
      "the file predates TOSA 1.0, as line {0} shows; convert the model again with a newer tool",
      line);
}

} // namespace tenon::tosa
