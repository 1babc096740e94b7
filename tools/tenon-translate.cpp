// Turns the text of a program into a .tenon file or a Python script.

#include "compiler/driver/Entry.h"
#include "compiler/driver/JoinEntries.h"
#include "compiler/driver/Phases.h"
#include "compiler/program/write/Serialize.h"
#include "compiler/targets/ttnn/Conversions.h"
#include "devices/tenstorrent/Tenstorrent.h"
#include "tools/Mains.h"
#include "tools/TextTool.h"

#include "mlir/IR/AsmState.h"
#include "mlir/Tools/mlir-translate/Translation.h"
#include "llvm/Support/InitLLVM.h"
#include "llvm/Support/SourceMgr.h"

using namespace mlir;

static tenon::device::Disabled disabled;
static std::string ttnnRelease, entryName;

template <bool asPython>
static LogicalResult write(ModuleOp module, raw_ostream &out) {
  func::FuncOp entry =
      entryName.empty() ? tenon::findOrJoinEntries(module) : tenon::findEntry(module, entryName);
  if (!entry)
    return failure();
  if (!asPython && !(disabled.empty() && ttnnRelease.empty()))
    return emitError(UnknownLoc::get(module.getContext()),
                     "a .tenon file gets its workarounds when it is loaded; --disable-workaround "
                     "and --ttnn-release are for --ttnn-to-python");
  tenon::ttnn::convertToProgram(module);
  try {
    FailureOr<tenon::base::Buffer> image = tenon::serialize(entry);
    if (failed(image))
      return failure();
    // Loading checks the shapes of library ops, which their verifiers leave to it.
    tenon::runtime::Program loaded(*image);
    if (asPython)
      out << tenon::device::toPython(loaded, tenon::device::chooseSetup(ttnnRelease, disabled));
    else
      out.write(reinterpret_cast<const char *>(image->data()), image->size());
    return success();
  } catch (const std::exception &error) {
    return emitError(entry.getLoc(), error.what());
  }
}

int tenon::translateMain(int argc, char **argv) {
  llvm::InitLLVM initialized(argc, argv);
  TranslateFromMLIRRegistration toFlatbuffer("program-to-flatbuffer", "Write a .tenon file",
                                             write<false>, tenon::registerDialects);
  TranslateFromMLIRRegistration asTTMLIR("ttnn-to-flatbuffer", "The same, by tt-mlir's name",
                                         write<false>, tenon::registerDialects);
  TranslateFromMLIRRegistration toPython("ttnn-to-python", "Write a script for the ttnn package",
                                         write<true>, tenon::registerDialects);
  // MLIR's own main function empties the output file first, and deletes it after an error.
  namespace cl = llvm::cl;
  cl::opt<std::string> input(cl::Positional, cl::desc("<input file>"), cl::init("-"));
  cl::opt<std::string> output("o", cl::desc("The file to write"), cl::init("-"));
  cl::list<std::string, tenon::device::Disabled> disable(
      "disable-workaround", cl::desc("One of those that `tenon workarounds` lists"),
      cl::location(disabled));
  cl::opt<std::string, /*ExternalStorage=*/true> release(
      "ttnn-release", cl::desc("The release of TT-NN that a script is for"),
      cl::location(ttnnRelease));
  cl::opt<std::string, /*ExternalStorage=*/true> entry(
      "entry", cl::desc("The function to write; by default `main`, or else all"),
      cl::location(entryName));
  cl::opt<const Translation *, false, TranslationParser> translation("", cl::desc("What to write"),
                                                                     cl::Required);
  registerAsmPrinterCLOptions();
  registerMLIRContextCLOptions();
  registerTranslationCLOptions();
  cl::ParseCommandLineOptions(argc, argv, "Tenon's translator");

  return tenon::runTextTool(input, output, [&](const std::string &text, raw_ostream &out) {
    auto sources = std::make_shared<llvm::SourceMgr>();
    StringRef shownName = input == "-" ? "<stdin>" : StringRef(input);
    sources->AddNewSourceBuffer(llvm::MemoryBuffer::getMemBuffer(text, shownName), {});
    MLIRContext context;
    SourceMgrDiagnosticHandler printer(*sources, &context);
    return (*translation)(sources, out, &context);
  });
}
