#include "compiler/frontends/tosa/Frontend.h"

#include "compiler/frontends/MlirFile.h"
#include "compiler/frontends/tosa/Passes.h"
#include "compiler/frontends/tosa/Upgrade.h"
#include "compiler/support/bytecode/Bytecode.h"

#include "mlir/Bytecode/BytecodeReader.h"
#include "llvm/Support/MemoryBufferRef.h"

using namespace mlir;

namespace tenon::tosa {
namespace {

class TosaFrontend : public Frontend {
  StringRef name() const override { return "TOSA"; }
  void registerDialects(DialectRegistry &registry) const override {
    tosa::registerDialects(registry);
  }

  /// Bytecode stores the names of its producer and its dialects as they are. The producer's follows
  /// four bytes of magic and one of version.
  bool recognises(StringRef contents) const override {
    return isBytecode(llvm::MemoryBufferRef(contents, "")) &&
           !contents.substr(5).starts_with("StableHLO") &&
           contents.contains(StringRef("tosa\0", 5));
  }

  OwningOpRef<ModuleOp> read(StringRef contents, Location file) const override {
    Block block;
    if (failed(tenon::bytecode::read(contents, file, {}, block)))
      return nullptr;
    return toVerifiedModule(block, file);
  }

  void adaptText(std::string &text) const override { adaptOldText(text); }
  std::string explainText(StringRef text) const override { return explainOldSyntax(text); }
  LogicalResult upgrade(ModuleOp module) const override {
    upgradeClamps(module);
    return success();
  }

  bool converts(ModuleOp module) const override { return usesDialect(module, {"tosa"}); }
  void addPasses(OpPassManager &passes, const Compilation &compilation) const override {
    passes.addPass(createConvertToTTIRPass(compilation.options.tosaCast));
  }
};

} // namespace

const Frontend &frontend() {
  static const TosaFrontend instance;
  return instance;
}

} // namespace tenon::tosa
