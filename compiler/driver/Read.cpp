#include "compiler/driver/Read.h"

#include "compiler/support/Types.h"
#include "runtime/Program.h"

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

/// MLIR's parser recurses at each bracket, and would run out of stack rather than report it.
LogicalResult verifyNesting(StringRef text, StringAttr file) {
  constexpr int maxDepth = 200;
  int depth = 0;
  for (size_t at = 0; at < text.size(); ++at) {
    char c = text[at];
    if (c == '"') {
      do
        at = text.find('"', at + 1);
      while (at != StringRef::npos && (text.take_front(at).rtrim('\\').size() + at) % 2 == 1);
    } else if (c == '/') {
      at = text.find('\n', at);
    } else if (c == ')' || c == ']' || c == '}' || (c == '>' && at > 0 && text[at - 1] != '-')) {
      depth = std::max(depth - 1, 0);
    } else if ((c == '(' || c == '[' || c == '{' || c == '<') && ++depth > maxDepth) {
      StringRef before = text.take_front(at);
      return emitError(FileLineColLoc::get(file, before.count('\n') + 1, at - before.rfind('\n')))
             << "brackets are nested more than " << maxDepth << " deep";
    }
    if (at == StringRef::npos)
      break;
  }
  return success();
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
                     "not a model: expected MLIR text, StableHLO bytecode or a jax.export file");
  if (failed(verifyNesting(text, file)))
    return failure();

  llvm::SourceMgr sources;
  sources.AddNewSourceBuffer(llvm::MemoryBuffer::getMemBufferCopy(text, file.getValue()), {});
  AsmParserState state;
  ParserConfig config(context, /*verifyAfterParse=*/false);
  if (failed(parseAsmSourceFile(sources, &block, config, text.contains("loc(") ? &state : nullptr)))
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
    auto resource = op->getAttrOfType<DenseResourceElementsAttr>("value");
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
  if (runtime::Program::isImage(std::as_bytes(std::span(model.data(), model.size())))) {
    emitError(wholeFile, "this is a compiled program, not a model");
    return nullptr;
  }
  Block block;
  if (failed(readText(model, file, block)))
    return nullptr;
  OwningOpRef<ModuleOp> module =
      mlir::detail::constructContainerOpForParserIfNecessary<ModuleOp>(&block, &context, wholeFile);
  if (!module || failed(verifyResources(*module)) || failed(verify(*module)))
    return nullptr;
  return module;
}

} // namespace tenon
