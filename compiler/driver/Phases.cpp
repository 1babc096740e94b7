#include "compiler/driver/Phases.h"

#include "compiler/driver/Fold.h"
#include "compiler/frontends/registry/Registry.h"
#include "compiler/program/ir/Ops.h"
#include "compiler/support/Pass.h"
#include "compiler/targets/cpu/Passes.h"
#include "compiler/targets/ttnn/Dialect.h"
#include "compiler/targets/ttnn/Passes.h"
#include "compiler/ttir/ir/Ops.h"
#include "compiler/ttir/transforms/Passes.h"

#include "mlir/Dialect/Func/IR/FuncOps.h"

using namespace mlir;

namespace tenon {
namespace {

struct BackEnd {
  Phases (*phases)(const Compilation &);
  FindLeftOps findLeftOps = nullptr;
};

/// By the choices of the option `target`.
const llvm::StringMap<BackEnd> targets = {{"cpu", {cpu::phases, cpu::findOpsLeftForLayout}},
                                          {"ttnn", {ttnn::phases}}};

void addSimplifyPasses(OpPassManager &passes, const Options &options) {
  passes.addPass(modulePass<>("tenon-set-target", "", [target = options.target](ModuleOp module) {
    module->setAttr(program::targetAttr, StringAttr::get(module.getContext(), target));
    return success();
  }));
  ttir::addSimplifyPasses(passes, /*exact=*/true);
}

void addFoldPasses(OpPassManager &passes, const Options &options) {
  passes.addPass(createFoldConstantsPass(targets.at(options.target).findLeftOps));
  // Folded values enable more: a bound becomes a splat, a branch is decided, and a batch norm's
  // constants are known.
  ttir::addSimplifyPasses(passes, options.exact);
  passes.addPass(ttir::createHoistChecksPass());
}

} // namespace

void registerDialects(DialectRegistry &registry) {
  registry.insert<func::FuncDialect, SizeDialect, ttir::TTIRDialect, program::ProgramDialect,
                  ttnn::TTNNDialect>();
  for (const Frontend *frontend : frontends())
    frontend->registerDialects(registry);
  // TTIR is folded in the middle of passes, which is too late to load a dialect.
  registry.addExtension(+[](MLIRContext *context, ttir::TTIRDialect *) {
    context->loadDialect<program::ProgramDialect>();
  });
}

Compilation compilationWith(const Options &options) {
  return {.options = options, .evaluate = evaluate, .createFoldPass = createFoldConstantsPass};
}

Phases backEndPhases(const Compilation &compilation) {
  const Options &options = compilation.options;
  Phases phases = {
      {"simplify", [&](OpPassManager &passes) { addSimplifyPasses(passes, options); }},
      {"fold", [&](OpPassManager &passes) { addFoldPasses(passes, options); }},
  };
  phases.append(targets.at(options.target).phases(compilation));
  return phases;
}

} // namespace tenon
