#include "tools/Pipelines.h"

#include "compiler/driver/Entry.h"
#include "compiler/driver/Fold.h"
#include "compiler/driver/Phases.h"
#include "compiler/frontends/registry/Registry.h"
#include "compiler/frontends/stablehlo/Passes.h"
#include "compiler/frontends/tosa/Passes.h"
#include "compiler/frontends/ttmlir/Frontend.h"
#include "compiler/frontends/ttmlir/Import.h"
#include "compiler/program/FromTTIR.h"
#include "compiler/program/write/Serialize.h"
#include "compiler/support/Pass.h"
#include "compiler/targets/cpu/Passes.h"
#include "compiler/targets/linalg/Passes.h"
#include "compiler/targets/ttnn/Conversions.h"
#include "compiler/ttir/transforms/Passes.h"

#include "mlir/Pass/PassRegistry.h"
#include "mlir/Transforms/Passes.h"
#include "llvm/ADT/StringExtras.h"

#include <deque>
#include <map>

using namespace mlir;

namespace tenon {
namespace {

/// tt-mlir's options, which steer layouts and a compiler for the device that Tenon does not have.
constexpr StringLiteral idleOptions =
    "system-desc-path mock-system-desc-arch mesh-shape optimization-level enable-optimizer "
    "memory-layout-analysis-enabled enable-const-eval enable-cpu-hoisted-const-eval "
    "disable-workarounds enable-trace enable-fusing-pass enable-erase-inverse-ops-pass "
    "enable-implicit-broadcast-folding-pass enable-fusing-conv2d-with-multiply-pattern "
    "enable-permute-matmul-fusion experimental-weight-dtype experimental-kv-cache-dtype "
    "compute-cfg-math-fidelity compute-cfg-fp32-dest-acc-en";

/// The rows of the table of options that steer a back end, and tt-mlir's options.
struct BackEndOptions : PassPipelineOptions<BackEndOptions> {
  BackEndOptions() {
    for (const tenon::Option &option : optionTable) {
      if (option.onlyWatches || !option.frontend.empty())
        continue;
      // As `weight-type`.
      StringRef name = names.emplace_back(option.flag().substr(2));
      llvm::cl::desc help(option.help);
      if (option.isFlag())
        flags.try_emplace(option.name, *this, name, help);
      else
        texts.try_emplace(option.name, *this, name, help);
    }
    for (StringRef name : llvm::split(idleOptions, ' '))
      idle.emplace_back(*this, name, llvm::cl::desc("tt-mlir's; has no effect"),
                        llvm::cl::ValueOptional);
  }

  /// Throws if an option cannot have the value that it was given.
  void applyTo(tenon::Options &options) const {
    for (const auto &[name, flag] : flags)
      setOption(options, name, flag.getValue());
    for (const auto &[name, text] : texts)
      if (text.hasValue())
        setOption(options, name, text.getValue());
  }

  std::deque<std::string> names;
  // By the table's names.
  std::map<std::string_view, Option<bool>> flags;
  std::map<std::string_view, Option<std::string>> texts;
  std::deque<Option<std::string>> idle;
};

std::string idleWarning(StringRef option) {
  std::string warning = ("warning: the option `" + option + "` has no effect in Tenon").str();
  if (option == "disable-workarounds")
    warning += "; give `tenon run` --disable-workaround NAME";
  if (option == "enable-const-eval")
    warning += ", which always folds constants";
  return warning + '\n';
}

/// Does for every function what `tenon compile` does for its entry before the back end.
std::unique_ptr<Pass> createBeginPass(const BackEndOptions &given) {
  std::string warnings;
  for (const auto &option : given.idle)
    if (option.hasValue())
      warnings += idleWarning(option.ArgStr);
  return modulePass<>("tenon-record-names", "", [warnings](ModuleOp module) -> LogicalResult {
    const Frontend &frontend = frontendFor(module);
    if (&frontend != &ttmlir::frontend())
      return emitError(UnknownLoc::get(module.getContext()),
                       "the pipeline takes TTIR, but this is ")
             << frontend.name()
             << "; run --stablehlo-to-ttir-pipeline or --convert-tosa-to-ttir first";
    llvm::errs() << warnings;
    llvm::for_each(module.getOps<func::FuncOp>(), recordNames);
    return success();
  });
}

/// `target` is the default. Throws if there is no such target.
void addBackEndPipeline(OpPassManager &passes, const BackEndOptions &given, StringRef target) {
  Options options;
  options.target = target;
  given.applyTo(options);
  Compilation compilation = compilationWith(options);
  passes.addPass(ttmlir::createImportPass());
  passes.addPass(createBeginPass(given));
  for (const Phase &phase : backEndPhases(compilation))
    phase.addPasses(passes);
  // tt-mlir's users expect the ops that TT-NN has by their names there.
  if (options.target == "ttnn")
    passes.addPass(ttnn::createConvertFromTTIRPass());
}

void registerBackEnd(StringRef name, StringRef target) {
  PassPipelineRegistration<BackEndOptions>(
      name, "Compile TTIR to library ops and kernels",
      [target](OpPassManager &passes, const BackEndOptions &given) {
        try {
          addBackEndPipeline(passes, given, target);
        } catch (const base::Error &error) {
          // Building a pipeline cannot fail, so running it does.
          passes.addPass(
              modulePass<>("tenon-refuse", "", [error](ModuleOp module) -> LogicalResult {
                return emitError(UnknownLoc::get(module.getContext()), error.what());
              }));
        }
      });
}

} // namespace

void registerPasses() {
  registerCanonicalizerPass();
  registerCSEPass();
  ttir::registerPasses();
  tosa::registerPasses();
  cpu::registerPasses();
  registerPass(ttmlir::createImportPass);
  registerPass([] { return createFoldConstantsPass(/*findLeftOps=*/nullptr); });
  registerPass(program::createConvertFromTTIRPass);
  registerPass(ttnn::createConvertDeviceOpsPass);
  registerPass(program::createHideConstantsPass);
  registerPass(createShowPlanPass);
  PassPipelineRegistration<>("ttnn-show-plan", "Show where each tensor of a TTNN program will lie",
                             [](OpPassManager &passes) {
                               passes.addPass(ttnn::createConvertToProgramPass());
                               passes.addPass(createShowPlanPass());
                             });
  registerPass(ttnn::createConvertFromTTIRPass);
  registerPass(ttnn::createConvertToProgramPass);
  PassPipelineRegistration<>("stablehlo-to-ttir-pipeline", "Convert StableHLO to TTIR",
                             [](OpPassManager &passes) {
                               // tt-mlir's custom calls are ops of its TTIR.
                               passes.addPass(ttmlir::createImportPass());
                               stablehlo::addToTTIRPasses(passes, evaluate);
                             });
  PassPipelineRegistration<>("ttir-to-linalg-pipeline", "Convert TTIR to Linalg on tensors",
                             [](OpPassManager &passes) {
                               passes.addPass(ttmlir::createImportPass());
                               linalg::addFromTTIRPasses(passes);
                             });
  PassPipelineRegistration<tosa::Options>(
      "tosa-to-linalg-pipeline", "Convert TOSA to Linalg on tensors",
      [](OpPassManager &passes, const tosa::Options &options) {
        passes.addPass(tosa::createConvertToTTIRPass(options.cast, options.batch));
        linalg::addFromTTIRPasses(passes);
      });
  registerBackEnd("ttir-to-cpu-pipeline", "cpu");
  registerBackEnd("ttir-to-ttnn-backend-pipeline", "ttnn");
  registerBackEnd("ttir-to-ttnn-runtime-pipeline", "ttnn");
  registerBackEnd("ttir-to-ttnn-common-pipeline", "ttnn");
  PassPipelineRegistration<>(
      "ttnn-common-to-runtime-pipeline", "Convert TTNN to a program's commands",
      [](OpPassManager &passes) { passes.addPass(ttnn::createConvertToProgramPass()); });
}

} // namespace tenon
