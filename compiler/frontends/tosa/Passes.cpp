#include "compiler/frontends/tosa/Passes.h"

#include "compiler/frontends/tosa/Converter.h"
#include "compiler/support/Pass.h"

#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/Pass/PassRegistry.h"

using namespace mlir;

namespace tenon::tosa {
namespace {

/// A variable that the model leaves without a first value begins as zeros.
ElementsAttr initialValue(Converter &b, VariableOp variable) {
  b.current = variable;
  auto shape = llvm::to_vector(variable.getVarShape().getValues<int64_t>());
  Type element = Converter::storedType(variable.getType());
  if (!toElementType(element) || llvm::any_of(shape, [](int64_t size) { return size < 0; }) ||
      !ttir::isStorableTensor(RankedTensorType::get(shape, element))) {
    b.error() << "needs a static shape and a supported element type";
    return {};
  }
  if (!variable.getInitialValue())
    return splatOf(RankedTensorType::get(shape, element), APInt::getZero(info(element).bits));
  auto value = dyn_cast<ElementsAttr>(variable.getInitialValueAttr());
  if (b.errorIf(!value || value.getShapedType().getShape() != Ints(shape),
                "initial_value is not a tensor of var_shape"))
    return {};
  return b.storedValue(value, element);
}

/// Builds a function of the same name at the end of the module.
LogicalResult convertFunction(Converter &b, func::FuncOp source, ArrayRef<VariableOp> variables,
                              int64_t batch) {
  OpBuilder::InsertionGuard guard(b.builder);
  auto target = func::FuncOp::create(b.builder, source.getLoc(), source.getName(),
                                     b.builder.getFunctionType({}, {}));
  Block *body = b.builder.createBlock(&target.getBody());
  for (BlockArgument argument : source.getArguments()) {
    auto type = dyn_cast<RankedTensorType>(argument.getType());
    if (type && batch > 0 && type.getRank() > 0 && type.isDynamicDim(0))
      type = type.clone(join({batch, type.getShape().drop_front()}));
    if (!type || !ttir::isStorableTensor(type.clone(b.stored(argument))))
      return source.emitOpError("needs tensors of static shape and a supported element type")
             << ", but argument " << argument.getArgNumber() << " is " << argument.getType()
             << "; the option batch=N fills in a leading `?`";
    body->addArgument(type.clone(b.stored(argument)), argument.getLoc());
  }
  Converter::Values arguments(body->getArguments());

  SmallVector<DictionaryAttr> argumentAttributes, resultAttributes;
  source.getAllArgAttrs(argumentAttributes);
  source.getAllResultAttrs(resultAttributes);
  for (VariableOp variable : variables) {
    ElementsAttr value = initialValue(b, variable);
    if (!value)
      return failure();
    b.variables[variable.getName()] = body->addArgument(value.getType(), variable.getLoc());
    argumentAttributes.push_back(b.builder.getDictionaryAttr({{variableAttr, value}}));
    resultAttributes.push_back(b.builder.getDictionaryAttr({}));
  }

  b.current = source;
  Lowered results = b.call(source.getName(), arguments);
  if (!results)
    return failure();
  llvm::append_range(*results, b.variables.values());
  func::ReturnOp::create(b.builder, source.front().back().getLoc(), *results);
  ttir::eraseDeadOps(*body);
  target.setType(b.builder.getFunctionType(body->getArgumentTypes(), TypeRange(*results)));
  target.setAllArgAttrs(argumentAttributes);
  target.setAllResultAttrs(resultAttributes);
  return success();
}

LogicalResult convertModule(ModuleOp module, StringRef castMode, int64_t batch) {
  if (castMode != "spec" && castMode != "legacy")
    return emitError(UnknownLoc::get(module.getContext()), "unknown TOSA cast mode `")
           << castMode << "`; the modes are spec and legacy";
  SmallVector<Operation *> sources(llvm::make_pointer_range(*module.getBody()));
  auto variables = llvm::to_vector(module.getOps<VariableOp>());
  auto builder = OpBuilder::atBlockEnd(module.getBody());
  Converter converter(builder, module, castMode == "legacy");
  for (Operation *op : sources) {
    auto function = dyn_cast<func::FuncOp>(op);
    if (!function && !isa<VariableOp>(op))
      return op->emitOpError("is not supported outside a function");
    if (function && function.isPublic() &&
        failed(convertFunction(converter, function, variables, batch)))
      return failure();
  }
  for (Operation *op : sources)
    op->erase();
  // Whoever reads the result need not know the dialect.
  for (NamedAttribute attribute : llvm::to_vector(module->getAttrs()))
    if (attribute.getName().strref().starts_with("tosa."))
      module->removeAttr(attribute.getName());
  return success();
}

} // namespace

void registerDialects(DialectRegistry &registry) { registry.insert<TosaDialect>(); }

bool holdsTosa(ModuleOp module) {
  WalkResult walk = module.walk([](Operation *op) {
    return isa_and_present<TosaDialect>(op->getDialect()) ? WalkResult::interrupt()
                                                          : WalkResult::advance();
  });
  return walk.wasInterrupted();
}

std::unique_ptr<Pass> createConvertToTTIRPass(const std::string &castMode, int64_t batch) {
  return modulePass<ttir::TTIRDialect>(
      "convert-tosa-to-ttir", "Inline every call and convert TOSA to TTIR",
      [=](ModuleOp module) { return convertModule(module, castMode, batch); });
}

void registerPasses() {
  PassPipelineRegistration<Options>("convert-tosa-to-ttir", "Convert TOSA to TTIR",
                                    [](OpPassManager &passes, const Options &options) {
                                      passes.addPass(
                                          createConvertToTTIRPass(options.cast, options.batch));
                                    });
}

} // namespace tenon::tosa
