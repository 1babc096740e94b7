// Turns TTNN text into a .tenon file.

#include "compiler/driver/Entry.h"
#include "compiler/driver/Pipelines.h"
#include "compiler/serialize/Serialize.h"
#include "runtime/Program.h"

#include "mlir/Tools/mlir-translate/MlirTranslateMain.h"
#include "mlir/Tools/mlir-translate/Translation.h"

using namespace mlir;

static LogicalResult writeFlatbuffer(ModuleOp module, raw_ostream &out) {
  func::FuncOp entry = tenon::findEntry(module, "");
  if (!entry)
    return failure();
  try {
    FailureOr<tenon::runtime::Buffer> image = tenon::serialize(entry);
    if (failed(image))
      return failure();
    // Loading checks the shapes of library ops, which TTNN's verifiers leave to it.
    tenon::runtime::Program loaded(*image);
    out.write(reinterpret_cast<const char *>(image->data()), image->size());
    return success();
  } catch (const std::exception &error) {
    return emitError(entry.getLoc(), error.what());
  }
}

int main(int argc, char **argv) {
  TranslateFromMLIRRegistration toFlatbuffer("ttnn-to-flatbuffer", "Write a .tenon file",
                                             writeFlatbuffer, tenon::registerDialects);
  return failed(mlirTranslateMain(argc, argv, "Tenon's translator")) ? 1 : 0;
}
