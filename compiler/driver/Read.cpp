#include "compiler/driver/Read.h"

#include "base/Error.h"
#include "base/FileKind.h"
#include "compiler/frontends/stablehlo/JaxExport.h"
#include "compiler/frontends/stablehlo/portable/Portable.h"
#include "compiler/frontends/tosa/Passes.h"
#include "compiler/frontends/ttmlir/Import.h"
#include "compiler/support/Limits.h"
#include "compiler/support/Types.h"

#include "mlir/AsmParser/AsmParser.h"
#include "mlir/AsmParser/AsmParserState.h"
#include "mlir/Bytecode/BytecodeReader.h"
#include "mlir/IR/DialectResourceBlobManager.h"
#include "mlir/IR/Verifier.h"
#include "mlir/Parser/Parser.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/ConvertUTF.h"
#include "llvm/Support/SourceMgr.h"

using namespace mlir;

namespace tenon {
namespace {

/// The size of a tensor of bools whose type begins `text`, as in ` : tensor<2x3xi1>`; otherwise 0.
size_t boolCount(StringRef text) {
  text = text.ltrim(" :");
  if (!text.consume_front("tensor<"))
    return 0;
  size_t count = 1;
  for (size_t size = 0; !text.consumeInteger(10, size) && text.consume_front("x");)
    count *= size;
  return text.starts_with("i1>") ? count : 0;
}

/// Newer MLIR, which JAX has, writes a byte for each bool of a hexadecimal constant, where this one
/// reads a bit. Spaces make up the difference, so that columns stay right.
void packBools(std::string &text) {
  constexpr std::string_view opening = "dense<\"0x", closing = "\">";
  for (size_t at = 0; (at = text.find(opening, at)) != std::string::npos;) {
    at += opening.size();
    StringRef digits = StringRef(text).slice(at, text.find('"', at));
    StringRef rest = StringRef(text).drop_front(at + digits.size());
    std::string bools;
    if (!rest.consume_front(closing) || digits.size() != 2 * boolCount(rest) ||
        !llvm::tryGetFromHex(digits, bools))
      continue;
    SmallVector<uint8_t> bits(llvm::divideCeil(bools.size(), 8));
    for (auto [index, value] : llvm::enumerate(bools))
      bits[index / 8] |= (value != 0) << (index % 8);
    std::string packed = llvm::toHex(bits).append(closing);
    packed.resize(digits.size() + closing.size(), ' ');
    text.replace(at, packed.size(), packed);
  }
}

LogicalResult readText(StringRef text, StringAttr file, Block &block) {
  MLIRContext *context = file.getContext();
  std::string decoded;
  if (ArrayRef bytes(text.data(), text.size());
      llvm::hasUTF16ByteOrderMark(bytes) && llvm::convertUTF16ToUTF8String(bytes, decoded))
    text = decoded;
  text.consume_front("\xEF\xBB\xBF");
  if (text.contains('\0'))
    return emitError(FileLineColLoc::get(file, 0, 0),
                     "this is not MLIR text, StableHLO bytecode or a whole jax.export file");
  if (failed(verifyTextLimits(text, file)))
    return failure();

  std::string source = text.str();
  packBools(source);
  bool hasOldClamps = tosa::exposeOldClamps(source);
  llvm::SourceMgr sources;
  sources.AddNewSourceBuffer(llvm::MemoryBuffer::getMemBuffer(source, file.getValue()), {});
  AsmParserState state;
  ParserConfig config(context, /*verifyAfterParse=*/false);
  if (failed(parseAsmSourceFile(sources, &block, config, text.contains("loc(") ? &state : nullptr)))
    return failure();
  for (const AsmParserState::OperationDefinition &definition : state.getOpDefs()) {
    auto [line, column] = sources.getLineAndColumn(definition.loc.Start);
    Location place = FileLineColLoc::get(file, line, column);
    definition.op->setLoc(FusedLoc::get(context, {place, definition.op->getLoc()}));
  }
  if (hasOldClamps)
    for (Operation &op : block)
      tosa::upgradeClamps(&op);
  return success();
}

/// Only StableHLO's portable form, and dialects that MLIR itself has, keep their encoding stable.
LogicalResult readBytecode(StringRef bytecode, Location file, Block &block) {
  // The names of the producer and of the dialects are stored as they are.
  if (bytecode.substr(5).starts_with("StableHLO") || !bytecode.contains(StringRef("tosa\0", 5)))
    return stablehlo::readPortable(bytecode, file, block);
  return tenon::bytecode::read(bytecode, file, {}, block);
}

/// A resource may be elided, or of any length, and MLIR accepts it.
LogicalResult verifyResources(ModuleOp module) {
  WalkResult walk = module.walk([](Operation *op) -> WalkResult {
    DenseResourceElementsAttr resource;
    for (StringRef name : {"value", "values", "initial_value"})
      resource = resource ? resource : op->getAttrOfType<DenseResourceElementsAttr>(name);
    if (!resource || !resource.getType().hasStaticShape() ||
        !toElementType(resource.getElementType()))
      return success();
    int64_t bytes = resource.getNumElements() * info(resource.getElementType()).bytes();
    if (std::ssize(resource.getData()) == bytes)
      return success();
    return op->emitOpError("needs ")
           << bytes << " bytes, but the file has " << resource.getData().size()
           << " for the resource `" << resource.getRawHandle().getKey() << "`";
  });
  return failure(walk.wasInterrupted());
}

} // namespace

OwningOpRef<ModuleOp> readModel(StringRef model, StringRef fileName, MLIRContext &context) {
  auto file = StringAttr::get(&context, fileName);
  Location wholeFile = FileLineColLoc::get(file, 0, 0);
  std::optional<JaxExport> exported = JaxExport::from(model);
  if (exported)
    model = exported->bytecode();
  else
    base::naming(fileName.str(), [&] { base::refuseKnownKind(model, "a model that Tenon reads"); });
  bool isText = !isBytecode({model, fileName});
  // Failing leaves each message to the handler before this one.
  ScopedDiagnosticHandler explain(&context, [&](Diagnostic &diagnostic) {
    if (std::string reason = isText ? tosa::explainOldSyntax(model) : ""; !reason.empty())
      diagnostic << "; " << reason;
    return failure();
  });
  Block block;
  if (failed(isText ? readText(model, file, block) : readBytecode(model, wholeFile, block)))
    return nullptr;
  OwningOpRef<ModuleOp> module =
      mlir::detail::constructContainerOpForParserIfNecessary<ModuleOp>(&block, &context, wholeFile);
  if (!module || failed(verifyLimits(*module)) || failed(verifyResources(*module)) ||
      failed(ttmlir::import(*module)) || failed(verify(*module)) ||
      (exported && failed(exported->restoreArguments(*module))))
    return nullptr;
  return module;
}

} // namespace tenon
