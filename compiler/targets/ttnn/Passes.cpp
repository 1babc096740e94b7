#include "compiler/targets/ttnn/Passes.h"

#include "compiler/program/FromTTIR.h"
#include "compiler/program/ir/Ops.h"
#include "compiler/support/Pass.h"
#include "compiler/targets/cpu/Passes.h"
#include "compiler/targets/ttnn/Composites.h"
#include "compiler/targets/ttnn/Conversions.h"
#include "compiler/targets/ttnn/Narrowing.h"
#include "compiler/targets/ttnn/Ranks.h"
#include "compiler/ttir/transforms/Passes.h"

#include "mlir/Transforms/Passes.h"

using namespace mlir;

namespace tenon::ttnn {
namespace {

LogicalResult findComposites(ModuleOp module) {
  program::convertSome(module, llvm::IsaPred<ttir::DotGeneralOp>);
  narrowComparisons(module);
  outlineComposites(module);
  return success();
}

LogicalResult fitShapes(ModuleOp module) {
  narrowBiases(module);
  foldRanks(module);
  return success();
}

void addDevicePasses(OpPassManager &passes, const Options &options) {
  if (!options.weightType.empty())
    passes.addPass(
        modulePass<>("ttnn-refuse-weight-type", "", [](ModuleOp module) -> LogicalResult {
          return emitError(UnknownLoc::get(module.getContext()),
                           "only the cpu target stores weights in a narrower type");
        }));
  passes.addPass(ttir::createExpandRunningTotalsPass());
  passes.addPass(modulePass<program::ProgramDialect>(
      "ttnn-find-composites", "Mark the functions that TT-NN has whole", findComposites));
  ttir::addSimplifyPasses(passes, /*exact=*/true);
  passes.addPass(
      modulePass<>("ttnn-fit-shapes", "Give ops the shapes that TT-NN takes", fitShapes));
  passes.addPass(createConvertDeviceOpsPass());
}

void addCommandPasses(OpPassManager &passes) {
  passes.addPass(createConvertFromTTIRPass());
  passes.addPass(createConvertToProgramPass());
  passes.addPass(createCSEPass());
}

} // namespace

Phases phases(const Compilation &compilation) {
  Phases all = {
      {"ttnn", [&](OpPassManager &passes) { addDevicePasses(passes, compilation.options); }}};
  all.append(cpu::kernelPhases(compilation));
  all.push_back({"commands", addCommandPasses});
  return all;
}

} // namespace tenon::ttnn
