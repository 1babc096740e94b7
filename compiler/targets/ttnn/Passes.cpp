#include "compiler/targets/ttnn/Passes.h"

#include "compiler/support/Pass.h"
#include "compiler/targets/cpu/Passes.h"
#include "compiler/targets/ttnn/Conversions.h"
#include "compiler/ttir/transforms/Passes.h"

#include "mlir/Transforms/Passes.h"

using namespace mlir;

namespace tenon::ttnn {
namespace {

void addDevicePasses(OpPassManager &passes, const Options &options) {
  if (!options.weightType.empty())
    passes.addPass(
        modulePass<>("ttnn-refuse-weight-type", "", [](ModuleOp module) -> LogicalResult {
          return emitError(UnknownLoc::get(module.getContext()),
                           "only the cpu target stores weights in a narrower type");
        }));
  passes.addPass(ttir::createExpandRunningTotalsPass());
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
