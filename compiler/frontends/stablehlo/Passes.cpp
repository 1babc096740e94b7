#include "compiler/frontends/stablehlo/Passes.h"

#include "compiler/frontends/stablehlo/Lowering.h"
#include "compiler/frontends/stablehlo/Quantization.h"
#include "compiler/frontends/stablehlo/Tiling.h"
#include "compiler/support/Pass.h"
#include "format/Collectives.h"

#include "mlir/Dialect/Func/IR/FuncOps.h"

using namespace mlir;

namespace tenon::stablehlo {
namespace {

/// The conversion has acted on these.
void dropShardings(func::FuncOp function) {
  auto name = StringAttr::get(function.getContext(), "sdy.sharding");
  for (unsigned index : llvm::seq(function.getNumArguments()))
    if (function.getArgAttr(index, name))
      function.removeArgAttr(index, name);
  for (unsigned index : llvm::seq(function.getNumResults()))
    if (function.getResultAttr(index, name))
      function.removeResultAttr(index, name);
}

LogicalResult convertModule(ModuleOp module, const Evaluator &evaluate, LowerForeign lowerForeign) {
  moveShardingsToCuts(module);
  std::optional<Grid> grid = Grid::of(module);
  if (!grid || failed(expandQuantizedTypes(module)))
    return failure();
  auto ofMesh = module->getAttrOfType<IntegerAttr>(ranksAttr);
  if (ofMesh && grid->ranks() > 1 && ofMesh.getValue() != grid->ranks())
    return emitError(module.getLoc(), "the model is for ")
           << grid->ranks() << " devices, but its mesh has " << ofMesh.getValue().getZExtValue();
  OpBuilder builder(module.getContext());
  Lowering lowering(builder, module, evaluate);
  lowering.grid = *grid;
  lowering.lowerForeign = lowerForeign;
  if (grid->ranks() > 1)
    module->setAttr(ranksAttr, builder.getI64IntegerAttr(grid->ranks()));
  if (failed(lowering.convertModule()))
    return failure();
  for (auto function : module.getOps<func::FuncOp>())
    dropShardings(function);
  return success();
}

} // namespace

void addToTTIRPasses(OpPassManager &passes, const Evaluator &evaluate, LowerForeign lowerForeign) {
  passes.addPass(modulePass<ttir::TTIRDialect>(
      "convert-stablehlo-to-ttir", "Inline every call and convert StableHLO to TTIR",
      [=](ModuleOp module) { return convertModule(module, evaluate, lowerForeign); }));
}

} // namespace tenon::stablehlo
