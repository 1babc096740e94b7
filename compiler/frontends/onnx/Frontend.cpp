#include "compiler/frontends/onnx/Frontend.h"

#include "base/FileKind.h"
#include "compiler/frontends/onnx/Node.h"
#include "compiler/frontends/onnx/Rules.h"
#include "compiler/frontends/onnx/read/Import.h"
#include "compiler/frontends/onnx/read/Tensors.h"
#include "compiler/support/Limits.h"
#include "compiler/support/Pass.h"

#include "llvm/ADT/StringExtras.h"

using namespace mlir;

namespace tenon::onnx {
namespace {

/// It defines no ops: each rule checks the inputs and attributes that it reads.
struct OnnxDialect : Dialect {
  MLIR_DEFINE_EXPLICIT_INTERNAL_INLINE_TYPE_ID(OnnxDialect)
  static StringRef getDialectNamespace() { return "onnx"; }

  explicit OnnxDialect(MLIRContext *context)
      : Dialect(getDialectNamespace(), context, TypeID::get<OnnxDialect>()) {
    allowUnknownOperations();
  }
};

const llvm::StringMap<Rule> &rulesByName() {
  static const auto byName = [] {
    llvm::StringMap<Rule> rules;
    for (auto family : {activationRules,      arithmeticRules,    attentionRules,    castRules,
                        controlRules,         convolutionRules,   creationRules,     indexingRules,
                        linearAttentionRules, normalizationRules, packedWeightRules, productRules,
                        quantizationRules,    recurrentRules,     reductionRules,    resizeRules,
                        samplingRules,        selectionRules,     signalRules,       sliceRules,
                        transformerRules,     viewRules})
      for (const auto &[names, rule] : family())
        for (StringRef name : llvm::split(names, ' '))
          rules[name.consume_front("ms.") ? "com.microsoft." + name.str() : name.str()] = rule;
    return rules;
  }();
  return byName;
}

class OnnxFrontend : public Frontend {
  StringRef name() const override { return "ONNX"; }
  void registerDialects(DialectRegistry &registry) const override {
    registry.insert<OnnxDialect>();
  }

  bool recognises(StringRef contents) const override {
    return base::kindOf(contents) == base::FileKind::Onnx;
  }

  OwningOpRef<ModuleOp> read(StringRef contents, Location location) const override {
    auto file = cast<FileLineColLoc>(location);
    file.getContext()->loadDialect<OnnxDialect, func::FuncDialect>();
    OwningOpRef<ModuleOp> module = base::naming(
        file.getFilename().str(), [&] { return importModel(parseModel(contents), file); });
    return succeeded(verifyLimits(*module)) ? std::move(module) : nullptr;
  }

  std::vector<std::filesystem::path> otherFiles(StringRef contents,
                                                const std::string &fileName) const override {
    return base::naming(fileName,
                        [&] { return TensorReader(fileName).filesOf(parseModel(contents)); });
  }

  /// The conversion trusts the structure that the import gives, which text need not have.
  LogicalResult upgrade(ModuleOp module) const override {
    if (converts(module))
      return emitError(module.getLoc(), "ONNX's ops are not read as MLIR; give the .onnx file");
    return success();
  }

  bool converts(ModuleOp module) const override { return usesDialect(module, {"onnx"}); }
  bool hasSizesFromValues() const override { return true; }

  void addPasses(OpPassManager &passes, const Compilation &compilation) const override {
    auto convert = [evaluate = compilation.evaluate](ModuleOp module) {
      OpBuilder builder(module.getContext());
      return Converter(builder, *module.getOps<func::FuncOp>().begin(), evaluate).convertModel();
    };
    passes.addPass(modulePass<ttir::TTIRDialect, SizeDialect>("convert-onnx-to-ttir",
                                                              "Convert ONNX ops to TTIR", convert));
  }
};

} // namespace

const Frontend &frontend() {
  static const OnnxFrontend instance;
  return instance;
}

Rule findRule(StringRef name) { return rulesByName().lookup(name); }

std::vector<std::string> opsWithRules() {
  return {rulesByName().keys().begin(), rulesByName().keys().end()};
}

} // namespace tenon::onnx
