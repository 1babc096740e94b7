#include "compiler/driver/Pipelines.h"

#include "compiler/driver/Entry.h"
#include "compiler/driver/Fold.h"
#include "compiler/frontends/stablehlo/Passes.h"
#include "compiler/frontends/tosa/Passes.h"
#include "compiler/frontends/ttmlir/Import.h"
#include "compiler/program/FromTTIR.h"
#include "compiler/program/ir/Ops.h"
#include "compiler/program/write/Serialize.h"
#include "compiler/support/Pass.h"
#include "compiler/targets/cpu/Passes.h"
#include "compiler/targets/linalg/Passes.h"
#include "compiler/targets/ttnn/Conversions.h"
#include "compiler/targets/ttnn/Dialect.h"
#include "compiler/ttir/transforms/Passes.h"

#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/Pass/PassRegistry.h"
#include "mlir/Transforms/Passes.h"
#include "llvm/ADT/StringExtras.h"

#include <deque>

using namespace mlir;

namespace tenon {
namespace {

cpu::Options cpuOptions(const CompileOptions &options) {
  return {options.cpu, options.exact, options.weightType};
}

std::unique_ptr<Pass> createSetTargetPass(const CompileOptions &given) {
  cpu::Options options = cpuOptions(given);
  return modulePass<>(
      "tenon-set-target", "", [target = given.target, options](ModuleOp module) -> LogicalResult {
        if (target != "cpu" && target != "ttnn")
          return emitError(UnknownLoc::get(module.getContext()), "unknown target `")
                 << target << "`; the targets are cpu and ttnn";
        if (target != "cpu" && !options.weightType.empty())
          return emitError(UnknownLoc::get(module.getContext()),
                           "only the cpu target stores weights in a narrower type");
        module->setAttr(program::targetAttr, StringAttr::get(module.getContext(), target));
        return success();
      });
}

/// tt-mlir's options, which steer layouts and a compiler for the device that Tenon does not have.
constexpr StringLiteral idleOptions =
    "system-desc-path mock-system-desc-arch mesh-shape optimization-level enable-optimizer "
    "memory-layout-analysis-enabled enable-const-eval enable-cpu-hoisted-const-eval "
    "disable-workarounds enable-trace enable-fusing-pass enable-erase-inverse-ops-pass "
    "enable-implicit-broadcast-folding-pass enable-fusing-conv2d-with-multiply-pattern "
    "enable-permute-matmul-fusion experimental-weight-dtype experimental-kv-cache-dtype "
    "compute-cfg-math-fidelity compute-cfg-fp32-dest-acc-en";

struct BackEndOptions : PassPipelineOptions<BackEndOptions> {
  BackEndOptions() {
    for (StringRef name : llvm::split(idleOptions, ' '))
      idle.emplace_back(*this, name, llvm::cl::desc("tt-mlir's; has no effect"),
                        llvm::cl::ValueOptional);
  }

  Option<std::string> target{*this, "target", llvm::cl::desc("ttnn or cpu"),
                             llvm::cl::init("ttnn")};
  Option<std::string> cpu{*this, "cpu", llvm::cl::desc("The CPU that kernels are for")};
  Option<bool> exact{*this, "exact", llvm::cl::desc("Leave out rewrites that change rounding")};
  std::deque<Option<std::string>> idle;
};

void addBackEndPipeline(OpPassManager &passes, const BackEndOptions &given) {
  for (const auto &option : given.idle)
    if (option.hasValue())
      llvm::errs() << "warning: the option `" << option.ArgStr << "` has no effect in Tenon"
                   << (option.ArgStr == "disable-workarounds"
                           ? "; give `tenon run` --disable-workaround NAME"
                       : option.ArgStr == "enable-const-eval" ? ", which always folds constants"
                                                              : "")
                   << '\n';
  CompileOptions options;
  options.target = given.target;
  options.cpu = given.cpu;
  options.exact = given.exact;
  passes.addPass(ttmlir::createImportPass());
  passes.addPass(modulePass<>("tenon-record-names", "", [](ModuleOp module) {
    llvm::for_each(module.getOps<func::FuncOp>(), recordNames);
    return success();
  }));
  for (const Stage &stage : backEndStages(options))
    stage.addPasses(passes);
}

} // namespace

void registerDialects(DialectRegistry &registry) {
  registry
      .insert<func::FuncDialect, ttir::TTIRDialect, program::ProgramDialect, ttnn::TTNNDialect>();
  stablehlo::registerDialects(registry);
  tosa::registerDialects(registry);
  ttmlir::registerDialects(registry);
  // TTIR is folded in the middle of passes, which is too late to load a dialect.
  registry.addExtension(+[](MLIRContext *context, ttir::TTIRDialect *) {
    context->loadDialect<program::ProgramDialect>();
  });
}

std::vector<Stage> backEndStages(const CompileOptions &options) {
  return {
      {"simplifying",
       [&](OpPassManager &passes) {
         passes.addPass(createSetTargetPass(options));
         if (options.hideConstants)
           passes.addPass(program::createHideConstantsPass());
         ttir::addSimplifyPasses(passes, /*exact=*/true);
       }},
      {"folding constants",
       [&](OpPassManager &passes) {
         passes.addPass(createFoldConstantsPass());
         // Folded values enable more: a bound becomes a splat, a branch is decided, and a batch
         // norm's constants are known.
         ttir::addSimplifyPasses(passes, options.exact);
         passes.addPass(ttir::createHoistChecksPass());
         if (options.target == "ttnn")
           passes.addPass(ttnn::createConvertDeviceOpsPass());
       }},
      {"packing weights",
       [&](OpPassManager &passes) {
         cpu::addInexactPasses(passes, cpuOptions(options));
         passes.addPass(createFoldConstantsPass());
         cpu::addLayoutPasses(passes, cpuOptions(options));
         passes.addPass(createFoldConstantsPass());
       }},
      {"generating kernels",
       [&](OpPassManager &passes) {
         cpu::addKernelPasses(passes, cpuOptions(options));
         passes.addPass(program::createConvertFromTTIRPass());
         passes.addPass(createCSEPass());
       }},
  };
}

void registerPasses() {
  registerCanonicalizerPass();
  registerCSEPass();
  ttir::registerPasses();
  tosa::registerPasses();
  cpu::registerPasses();
  registerPass(ttmlir::createImportPass);
  registerPass(createFoldConstantsPass);
  registerPass(program::createConvertFromTTIRPass);
  registerPass(ttnn::createConvertDeviceOpsPass);
  registerPass(program::createHideConstantsPass);
  registerPass(createShowPlanPass);
  registerPass(ttnn::createConvertFromTTIRPass);
  registerPass(ttnn::createConvertToProgramPass);
  PassPipelineRegistration<>(
      "stablehlo-to-ttir-pipeline", "Convert StableHLO to TTIR",
      [](OpPassManager &passes) { stablehlo::addToTTIRPasses(passes, evaluate); });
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
  for (StringRef name : {"ttir-to-ttnn-backend-pipeline", "ttir-to-ttnn-runtime-pipeline"})
    PassPipelineRegistration<BackEndOptions>(name, "Compile TTIR to library ops and kernels",
                                             addBackEndPipeline);
}

} // namespace tenon
