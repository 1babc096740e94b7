#include "compiler/frontends/registry/Registry.h"

#include "base/FileKind.h"
#include "compiler/frontends/MlirFile.h"
#include "compiler/frontends/aten/Frontend.h"
#include "compiler/frontends/onnx/Frontend.h"
#include "compiler/frontends/stablehlo/Frontend.h"
#include "compiler/frontends/tosa/Frontend.h"
#include "compiler/frontends/ttmlir/Frontend.h"

using namespace mlir;

namespace tenon {

ArrayRef<const Frontend *> frontends() {
  static const std::array all = {&onnx::frontend(), &aten::frontend(), &tosa::frontend(),
                                 &stablehlo::frontend(), &ttmlir::frontend()};
  return all;
}

OwningOpRef<ModuleOp> readModel(StringRef contents, StringRef fileName, MLIRContext &context) {
  auto file = FileLineColLoc::get(&context, fileName, 0, 0);
  for (const Frontend *frontend : frontends())
    if (frontend->recognises(contents))
      return frontend->read(contents, file);
  base::naming(fileName.str(),
               [&] { base::refuseKnownKind(contents, "a model that Tenon reads"); });
  return readMlirText(contents, file, frontends());
}

const Frontend &frontendFor(ModuleOp module) {
  // The last one converts any module.
  return **llvm::find_if(frontends(),
                         [&](const Frontend *frontend) { return frontend->converts(module); });
}

} // namespace tenon
