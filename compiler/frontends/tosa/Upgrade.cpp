// Text from before TOSA 1.0.
#include "compiler/frontends/tosa/Converter.h"
#include "compiler/frontends/tosa/Passes.h"
#include "compiler/support/Constants.h"

#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/FormatVariadic.h"
#include "llvm/Support/Regex.h"

using namespace mlir;

namespace tenon::tosa {

bool exposeOldClamps(std::string &text) {
  if (!StringRef(text).contains("min_int") && !StringRef(text).contains("min_fp"))
    return false;
  // The parser drops properties that an op does not have, but keeps such attributes.
  llvm::Regex properties(R"("tosa\.clamp"\([^)]*\) *(<)\{[^}]*min_(int|fp)[^}]*\}(>))");
  SmallVector<StringRef> groups;
  for (StringRef rest = text; properties.match(rest, &groups);) {
    text[groups[1].data() - text.data()] = text[groups[3].data() - text.data()] = ' ';
    rest = rest.substr(groups[0].end() - rest.begin());
  }
  return true;
}

void upgradeClamps(Operation *root) {
  root->walk([](ClampOp op) {
    if (op->getNumOperands() != 1)
      return;
    Type element = isInt48(op.getInput())
                       ? getElementTypeOrSelf(op.getInput())
                       : Converter::storedType(getElementTypeOrSelf(op.getInput()));
    SmallVector<TypedAttr, 2> bounds;
    for (std::string side : {"min", "max"}) {
      Attribute integer = op->removeAttr(side + "_int"), real = op->removeAttr(side + "_fp");
      if (Attribute bound = element.isInteger() ? integer : real;
          isa_and_present<IntegerAttr, FloatAttr>(bound))
        bounds.push_back(cast<TypedAttr>(bound));
    }
    if (bounds.size() != 2 || !element.isIntOrFloat())
      return;
    APFloat min = exactValue(bounds[0]), max = exactValue(bounds[1]);
    // Saturation could make inverted bounds equal.
    if (min > max) {
      op.emitOpError("needs min <= max, but has ") << bounds[0] << " and " << bounds[1];
      return;
    }
    op.setMinValAttr(saturateTo(element, min));
    op.setMaxValAttr(saturateTo(element, max));
  });
}

std::string explainOldSyntax(StringRef text) {
  // Operators that 1.0 renamed or dropped, and attributes that it renamed or made operands.
  static const llvm::Regex renamed(
      R"(tosa\.(fully_connected|reduce_prod|int_div|div|variable\.read|variable\.write)([^a-z_]|$))");
  static const llvm::Regex moved(
      "[{ ,](value|new_shape|quantization_info|double_round|multiplier|shift|multiples|start|scale|"
      "out_shape|padding|[a-z_0-9]+_zp) *=");
  // Operators that gained operands or lost one.
  static const llvm::Regex counted(
      R"(tosa\.((conv[23]d|[a-z]+_conv2d)[^,:{]*(,[^,:{]*){2}[{:<]|)"
      R"((matmul|mul|pad)[^,:]*,[^,:]*:|(avg_pool2d|negate)[^,:{]*[{:]|transpose[^_,:{]*,))");
  size_t line = 0;
  for (StringRef each : llvm::split(text, '\n')) {
    ++line;
    StringRef code = each.split("//").first.take_front(1000);
    if (code.contains("tosa.") && (renamed.match(code) || moved.match(code) || counted.match(code)))
      return llvm::formatv("the file predates TOSA 1.0, as line {0} shows; convert the model again "
                           "with a newer tool",
                           line);
  }
  return "";
}

} // namespace tenon::tosa
