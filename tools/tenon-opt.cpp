// Runs the compiler's passes one by one, on MLIR text.

#include "compiler/driver/Phases.h"
#include "compiler/frontends/registry/Registry.h"
#include "compiler/frontends/tosa/Upgrade.h"
#include "compiler/support/Pass.h"
#include "compiler/targets/cpu/Passes.h"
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

/// Builds the pipeline only to look at its first pass. Fails, with a message, if the flags are
/// wrong.
static FailureOr<bool> beginsWithImport(const MlirOptMainConfig &config) {
  MLIRContext context(MLIRContext::Threading::DISABLED);
  PassManager passes(&context, ModuleOp::getOperationName(), PassManager::Nesting::Implicit);
  if (failed(config.setupPassPipeline(passes)))
    return failure();
  return !passes.empty() && passes.begin()->getArgument() == "ttir-import";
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

  FailureOr<bool> importsFirst = beginsWithImport(config);
  if (failed(importsFirst))
    return 1;
  // tt-mlir's TTIR is valid only after the import.
  if (*importsFirst)
    config.verifyOnParsing(false);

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
