#include "compiler/frontends/tosa/Passes.h"

#include "compiler/frontends/tosa/Converter.h"
#include "compiler/support/Pass.h"

#include "mlir/Pass/PassRegistry.h"

using namespace mlir;

namespace tenon::tosa {
namespace {

/// MLIR's parser drops a `nan_mode` of another type without an error, and leaves it null.
LogicalResult verifyNanModes(ModuleOp module) {
  auto name = StringAttr::get(module.getContext(), "nan_mode");
  WalkResult walk = module.walk([&](Operation *op) -> WalkResult {
    if (llvm::is_contained(op->getName().getAttributeNames(), name) && !op->getAttr(name))
      return op->emitOpError("needs a nan_mode of PROPAGATE or IGNORE");
    return success();
  });
  return failure(walk.wasInterrupted());
}

LogicalResult convertModule(ModuleOp module, StringRef castMode, int64_t batch) {
  if (castMode != "spec" && castMode != "legacy")
    return emitError(UnknownLoc::get(module.getContext()), "unknown TOSA cast mode `")
           << castMode << "`; the modes are spec and legacy";
  if (failed(verifyNanModes(module)))
    return failure();
  OpBuilder builder(module.getContext());
  Converter converter(builder, module, castMode == "legacy", batch);
  if (failed(converter.convertModule()))
    return failure();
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
