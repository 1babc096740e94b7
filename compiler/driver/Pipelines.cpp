#include "compiler/driver/Pipelines.h"

#include "compiler/cpu/Passes.h"
#include "compiler/driver/Fold.h"
#include "compiler/linalg/Passes.h"
#include "compiler/serialize/Serialize.h"
#include "compiler/stablehlo/Passes.h"
#include "compiler/support/Pass.h"
#include "compiler/tosa/Passes.h"
#include "compiler/ttir/Passes.h"
#include "compiler/ttnn/Ops.h"
#include "compiler/ttnn/Passes.h"

#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/Pass/PassRegistry.h"
#include "mlir/Transforms/Passes.h"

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
        module->setAttr(ttnn::targetAttr, StringAttr::get(module.getContext(), target));
        return success();
      });
}

struct BackEndOptions : PassPipelineOptions<BackEndOptions> {
  Option<std::string> target{*this, "target", llvm::cl::desc("ttnn or cpu"),
                             llvm::cl::init("ttnn")};
  Option<std::string> cpu{*this, "cpu", llvm::cl::desc("The CPU that kernels are for")};
  Option<bool> exact{*this, "exact", llvm::cl::desc("Leave out rewrites that change rounding")};
};

} // namespace

void registerDialects(DialectRegistry &registry) {
  registry.insert<func::FuncDialect, ttir::TTIRDialect, ttnn::TTNNDialect>();
  stablehlo::registerDialects(registry);
  tosa::registerDialects(registry);
  // TTIR is folded in the middle of passes, which is too late to load a dialect.
  registry.addExtension(+[](MLIRContext *context, ttir::TTIRDialect *) {
    context->loadDialect<ttnn::TTNNDialect>();
  });
}

std::vector<Stage> backEndStages(const CompileOptions &options) {
  return {
      {"simplifying",
       [&](OpPassManager &passes) {
         passes.addPass(createSetTargetPass(options));
         if (options.hideConstants)
           passes.addPass(ttnn::createHideConstantsPass());
         ttir::addSimplifyPasses(passes, options.exact);
       }},
      {"folding constants",
       [&](OpPassManager &passes) {
         passes.addPass(createFoldConstantsPass());
         // Folded values enable more: a bound becomes a splat, a branch is decided.
         ttir::addSimplifyPasses(passes, /*exact=*/true);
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
         passes.addPass(ttnn::createConvertFromTTIRPass());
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
  registerPass(createFoldConstantsPass);
  registerPass(ttnn::createConvertFromTTIRPass);
  registerPass(ttnn::createConvertDeviceOpsPass);
  registerPass(ttnn::createHideConstantsPass);
  registerPass(createShowPlanPass);
  PassPipelineRegistration<>(
      "stablehlo-to-ttir-pipeline", "Convert StableHLO to TTIR",
      [](OpPassManager &passes) { stablehlo::addToTTIRPasses(passes, evaluate); });
  PassPipelineRegistration<>("ttir-to-linalg-pipeline", "Convert TTIR to Linalg on tensors",
                             linalg::addFromTTIRPasses);
  PassPipelineRegistration<tosa::Options>(
      "tosa-to-linalg-pipeline", "Convert TOSA to Linalg on tensors",
      [](OpPassManager &passes, const tosa::Options &options) {
        passes.addPass(tosa::createConvertToTTIRPass(options.cast, options.batch));
        linalg::addFromTTIRPasses(passes);
      });
  PassPipelineRegistration<BackEndOptions>("ttir-to-ttnn-backend-pipeline",
                                           "Compile TTIR to library ops and kernels",
                                           [](OpPassManager &passes, const BackEndOptions &given) {
                                             CompileOptions options;
                                             options.target = given.target;
                                             options.cpu = given.cpu;
                                             options.exact = given.exact;
                                             for (const Stage &stage : backEndStages(options))
                                               stage.addPasses(passes);
                                           });
}

} // namespace tenon
