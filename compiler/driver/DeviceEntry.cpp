#include "compiler/driver/DeviceEntry.h"

#include "compiler/driver/Entry.h"
#include "compiler/driver/Phases.h"
#include "compiler/frontends/registry/Registry.h"
#include "compiler/frontends/stablehlo/Boundary.h"

using namespace mlir;

namespace tenon {

static Boundary readBoundary(std::string_view model, const std::string &fileName) {
  DialectRegistry registry;
  registerDialects(registry);
  MLIRContext context(registry, MLIRContext::Threading::DISABLED);
  context.allowUnregisteredDialects();
  std::string error;
  ScopedDiagnosticHandler handler(&context, [&](Diagnostic &found) { error = found.str(); });
  OwningOpRef<ModuleOp> module = readModel(model, fileName, context);
  func::FuncOp entry = module ? findEntry(*module, "") : nullptr;
  if (!entry)
    base::fail(fileName, ": ", error);
  return stablehlo::boundaryOf(entry);
}

const DeviceEntry tenonDeviceEntry{compileCached, readBoundary};

} // namespace tenon
