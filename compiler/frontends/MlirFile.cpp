#include "compiler/frontends/MlirFile.h"

#include "compiler/support/Limits.h"
#include "compiler/support/Types.h"

#include "mlir/AsmParser/AsmParser.h"
#include "mlir/AsmParser/AsmParserState.h"
#include "mlir/IR/DialectResourceBlobManager.h"
#include "mlir/IR/Verifier.h"
#include "mlir/Parser/Parser.h"
#include "llvm/Support/ConvertUTF.h"
#include "llvm/Support/SourceMgr.h"

using namespace mlir;

namespace tenon {
namespace {

LogicalResult parse(StringRef text, StringAttr file, ArrayRef<const Frontend *> frontends,
                    Block &block) {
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
  for (const Frontend *frontend : frontends)
    frontend->adaptText(source);
  llvm::SourceMgr sources;
  sources.AddNewSourceBuffer(llvm::MemoryBuffer::getMemBuffer(source, file.getValue()), {});
  AsmParserState state;
  ParserConfig config(context, /*verifyAfterParse=*/false);
  // An op without a location of its own gets its place from the parser, which is faster.
  AsmParserState *places = text.contains("loc(") ? &state : nullptr;
  if (failed(parseAsmSourceFile(sources, &block, config, places)))
    return failure();
  for (const AsmParserState::OperationDefinition &definition : state.getOpDefs()) {
    auto [line, column] = sources.getLineAndColumn(definition.loc.Start);
    Location place = FileLineColLoc::get(file, line, column);
    definition.op->setLoc(FusedLoc::get(context, {place, definition.op->getLoc()}));
  }
  return success();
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

OwningOpRef<ModuleOp> readMlirText(StringRef text, FileLineColLoc file,
                                   ArrayRef<const Frontend *> frontends) {
  ScopedDiagnosticHandler explain(file.getContext(), [&](Diagnostic &diagnostic) {
    for (const Frontend *frontend : frontends)
      if (std::string reason = frontend->explainText(text); !reason.empty())
        diagnostic << "; " << reason;
    // This leaves the message to the handler before this one.
    return failure();
  });
  Block block;
  if (failed(parse(text, file.getFilename(), frontends, block)))
    return nullptr;
  return toVerifiedModule(block, file, frontends);
}

OwningOpRef<ModuleOp> toVerifiedModule(Block &block, Location file,
                                       ArrayRef<const Frontend *> upgraders) {
  OwningOpRef<ModuleOp> module = mlir::detail::constructContainerOpForParserIfNecessary<ModuleOp>(
      &block, file.getContext(), file);
  if (!module || failed(verifyLimits(*module)) || failed(verifyResources(*module)))
    return nullptr;
  for (const Frontend *frontend : upgraders)
    if (failed(frontend->upgrade(*module)))
      return nullptr;
  if (failed(verify(*module)))
    return nullptr;
  return module;
}

} // namespace tenon
