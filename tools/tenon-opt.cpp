// Runs the compiler's passes one by one, on MLIR text.

#include "compiler/driver/Phases.h"
#include "compiler/frontends/registry/Registry.h"
#include "compiler/frontends/tosa/Upgrade.h"
#include "compiler/frontends/ttmlir/Import.h"
#include "compiler/support/Pass.h"
#include "compiler/targets/cpu/Passes.h"
#include "compiler/ttir/ir/Ops.h"
#include "tools/Mains.h"
#include "tools/Pipelines.h"
#include "tools/TextTool.h"

#include "mlir/Tools/mlir-opt/MlirOptMain.h"
#include "llvm/Support/InitLLVM.h"
#include "llvm/Support/MemoryBuffer.h"

using namespace mlir;

/// Makes the upgrade of old clamps the first pass, and so puts off the verifier until after it.
static void upgradeFirst(MlirOptMainConfig &config) {
  config.verifyOnParsing(false).setPassPipelineSetupFn([given = config](PassManager &passes) {
    constexpr StringLiteral name = "tosa-upgrade-clamps";
    passes.addPass(tenon::modulePass<>(name, "", [](ModuleOp module) {
      tenon::tosa::upgradeClamps(module);
      return success();
    }));
    if (failed(given.setupPassPipeline(passes)))
      return failure();
    if (passes.empty() || passes.begin()->getArgument() != name)
      return LogicalResult(
          emitError(UnknownLoc::get(passes.getContext()),
                    "the file's clamps predate TOSA 1.0; name passes as flags, not by "
                    "--pass-pipeline"));
    return success();
  });
}

/// Without passes, only the verifier would see the ops, and it does not know tt-mlir's.
static void checkImport(MlirOptMainConfig &config) {
  config.setPassPipelineSetupFn([](PassManager &passes) {
    passes.addPass(
        tenon::modulePass<tenon::ttir::TTIRDialect>("ttir-check-import", "", [](ModuleOp module) {
          OwningOpRef<ModuleOp> copy = module.clone();
          return tenon::ttmlir::import(*copy);
        }));
    return success();
  });
}

/// The name of the pipeline's first pass; empty if it has none. Fails, with a message, if the flags
/// are wrong.
static FailureOr<std::string> firstPassOf(const MlirOptMainConfig &config) {
  MLIRContext context(MLIRContext::Threading::DISABLED);
  PassManager passes(&context, ModuleOp::getOperationName(), PassManager::Nesting::Implicit);
  if (failed(config.setupPassPipeline(passes)))
    return failure();
  return passes.empty() ? "" : passes.begin()->getName().str();
}

int tenon::optMain(int argc, char **argv) {
  llvm::InitLLVM llvm(argc, argv);
  DialectRegistry registry;
  tenon::registerDialects(registry);
  tenon::cpu::registerKernelDialects(registry);
  tenon::registerPasses();
  auto [inputName, outputName] =
      registerAndParseCLIOptions(argc, argv, "Tenon's optimiser\n", registry);
  MlirOptMainConfig config = MlirOptMainConfig::createFromCLOptions();

  FailureOr<std::string> firstPass = firstPassOf(config);
  if (failed(firstPass))
    return 1;
  // tt-mlir's TTIR is valid only after the import.
  if (*firstPass == ttmlir::createImportPass()->getName())
    config.verifyOnParsing(false);
  if (firstPass->empty())
    checkImport(config);

  StringRef shownName = inputName == "-" ? "<stdin>" : StringRef(inputName);
  return tenon::runTextTool(inputName, outputName, [&](std::string text, raw_ostream &out) {
    for (const Frontend *frontend : frontends())
      frontend->adaptText(text);
    if (tenon::tosa::mayHaveOldClamps(text))
      upgradeFirst(config);
    if (succeeded(
            MlirOptMain(out, llvm::MemoryBuffer::getMemBuffer(text, shownName), registry, config)))
      return success();
    for (const Frontend *frontend : frontends())
      if (std::string reason = frontend->explainText(text); !reason.empty())
        llvm::errs() << inputName << ": note: " << reason << '\n';
    return failure();
  });
}
