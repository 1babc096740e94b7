#include "compiler/frontends/stablehlo/Passes.h"

#include "compiler/frontends/stablehlo/Lowering.h"
#include "compiler/frontends/stablehlo/Quantization.h"
#include "compiler/support/Pass.h"
#include "format/Collectives.h"

#include "mlir/Dialect/Func/IR/FuncOps.h"

using namespace mlir;

namespace tenon::stablehlo {
namespace {

/// The attributes (names, donation) of each tensor among `types`. Those in tuples have none.
SmallVector<DictionaryAttr> leafAttributes(TypeRange types, ArrayAttr attributes) {
  SmallVector<DictionaryAttr> result;
  for (auto [index, type] : llvm::enumerate(types)) {
    NamedAttrList kept;
    if (attributes && isa<TensorType>(type))
      kept = cast<DictionaryAttr>(attributes[index]);
    kept.erase("sdy.sharding");
    result.append(leafTypes(type).size(), kept.getDictionary(type.getContext()));
  }
  return result;
}

/// Builds a function of the same name at the end of the module.
LogicalResult convertFunction(Lowering &b, func::FuncOp source) {
  OpBuilder::InsertionGuard guard(b.builder);
  auto target = func::FuncOp::create(b.builder, source.getLoc(), source.getName(),
                                     b.builder.getFunctionType({}, {}));
  Block *body = b.builder.createBlock(&target.getBody());
  for (BlockArgument argument : source.getArguments())
    for (Type type : leafTypes(argument.getType())) {
      if (!ttir::isStorableTensor(type))
        return source.emitOpError("needs tensors of static shape and a supported element type")
               << ", but argument " << argument.getArgNumber() << " is " << type;
      body->addArgument(type, argument.getLoc());
    }

  Lowered results = b.call(source.getName(), body->getArguments());
  if (!results)
    return failure();
  func::ReturnOp::create(b.builder, source.front().back().getLoc(), *results);
  ttir::eraseDeadOps(*body);
  target.setType(b.builder.getFunctionType(body->getArgumentTypes(), TypeRange(*results)));
  target.setAllArgAttrs(leafAttributes(source.getArgumentTypes(), source.getArgAttrsAttr()));
  target.setAllResultAttrs(leafAttributes(source.getResultTypes(), source.getResAttrsAttr()));
  return success();
}

LogicalResult convertModule(ModuleOp module, const Evaluator &evaluate) {
  std::optional<Grid> grid = Grid::of(module);
  if (!grid || failed(expandQuantizedTypes(module)))
    return failure();
  SmallVector<Operation *> sources(llvm::make_pointer_range(*module.getBody()));
  auto builder = OpBuilder::atBlockEnd(module.getBody());
  Lowering lowering(builder, module, evaluate);
  lowering.grid = *grid;
  if (grid->ranks() > 1)
    module->setAttr(ranksAttr, builder.getI64IntegerAttr(grid->ranks()));
  for (Operation *op : sources) {
    auto function = dyn_cast<func::FuncOp>(op);
    if (!function && op->getName().getStringRef() != "sdy.mesh")
      return op->emitOpError("is not supported outside a function");
    if (function && function.isPublic() && failed(convertFunction(lowering, function)))
      return failure();
  }
  for (Operation *op : sources)
    op->erase();
  return success();
}

} // namespace

void addToTTIRPasses(OpPassManager &passes, const Evaluator &evaluate) {
  passes.addPass(modulePass<ttir::TTIRDialect>(
      "convert-stablehlo-to-ttir", "Inline every call and convert StableHLO to TTIR",
      [evaluate](ModuleOp module) { return convertModule(module, evaluate); }));
}

} // namespace tenon::stablehlo
