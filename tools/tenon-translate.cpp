// Turns TTNN text into a .tenon file or a Python script.

#include "compiler/driver/Entry.h"
#include "compiler/driver/Pipelines.h"
#include "compiler/serialize/Serialize.h"
#include "device/Tenstorrent.h"

#include "mlir/Tools/mlir-translate/MlirTranslateMain.h"
#include "mlir/Tools/mlir-translate/Translation.h"

using namespace mlir;

static llvm::cl::list<std::string>
    disabled("disable-workaround", llvm::cl::desc("One of those that `tenon workarounds` lists"));

template <bool asPython>
static LogicalResult write(ModuleOp module, raw_ostream &out) {
  func::FuncOp entry = tenon::findEntry(module, "");
  if (!entry)
    return failure();
  try {
    FailureOr<tenon::runtime::Buffer> image = tenon::serialize(entry);
    if (failed(image))
      return failure();
    // Loading checks the shapes of library ops, which TTNN's verifiers leave to it.
    tenon::runtime::Program loaded(*image);
    if (asPython)
      out << tenon::device::toPython(loaded, disabled);
    else
      out.write(reinterpret_cast<const char *>(image->data()), image->size());
    return success();
  } catch (const std::exception &error) {
    return emitError(entry.getLoc(), error.what());
  }
}

int main(int argc, char **argv) {
  TranslateFromMLIRRegistration toFlatbuffer("ttnn-to-flatbuffer", "Write a .tenon file",
                                             write<false>, tenon::registerDialects);
  TranslateFromMLIRRegistration toPython("ttnn-to-python", "Write a script for the ttnn package",
                                         write<true>, tenon::registerDialects);
  return failed(mlirTranslateMain(argc, argv, "Tenon's translator")) ? 1 : 0;
}
