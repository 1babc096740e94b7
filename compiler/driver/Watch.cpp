#include "compiler/driver/Watch.h"

#include "base/Files.h"

#include "llvm/Support/FileSystem.h"
#include "llvm/Support/FormatVariadic.h"

using namespace mlir;

namespace tenon {
namespace {

namespace fs = llvm::sys::fs;

/// Numbers this compile after those that the folder already has, from any process. Making the file
/// of the first phase claims the number.
std::string claimPrefix(const std::string &folder) {
  std::error_code error = fs::create_directories(folder);
  for (int number = 1; !error || error == std::errc::file_exists; ++number) {
    std::string prefix = llvm::formatv("{0}/{1,0+3}", folder, number);
    llvm::raw_fd_ostream claim(prefix + ".01-read.mlir", error, fs::CD_CreateNew);
    if (!error)
      return prefix;
  }
  base::fail("cannot dump the IR in ", folder, ": ", error.message());
}

} // namespace

Watch::Watch(const CompileOptions &options, MLIRContext &context)
    : options(options), context(context) {
  if (!options.dumpIr.empty())
    prefix = claimPrefix(options.dumpIr);
  timing.setEnabled(options.timePasses);
  timing.setDisplayMode(DefaultTimingManager::DisplayMode::Tree);
  totalTime = timing.getRootScope();
}

void Watch::beginPhase(StringRef name) {
  ++phaseNumber;
  phaseName = name;
  phaseTime.stop();
  phaseTime = totalTime.nest(name);
  progress.set("tenon: compiling: " + name.str());
}

LogicalResult Watch::dumpIr(ModuleOp module, bool hasFailed) {
  if (prefix.empty())
    return success();
  // Weights would bury the ops, and take several times the model's size.
  constexpr int64_t shownElements = 16;
  OpPrintingFlags flags;
  flags.elideLargeElementsAttrs(shownElements);
  flags.elideLargeResourceString(0);
  std::string text;
  llvm::raw_string_ostream stream(text);
  module.print(stream, flags);
  return dump(hasFailed ? ".failed.mlir" : ".mlir", text + '\n');
}

DumpFile Watch::dumper() {
  if (prefix.empty())
    return nullptr;
  return [this](const Twine &suffix, StringRef text) { return dump(suffix, text); };
}

LogicalResult Watch::dump(const Twine &suffix, StringRef text) try {
  std::string path = llvm::formatv("{0}.{1,0+2}-{2}{3}", prefix, phaseNumber, phaseName, suffix);
  base::writeFile(path, std::array{std::as_bytes(std::span(text))});
  return success();
} catch (const base::Error &error) { // A pass may be running, which no exception may pass through.
  return emitError(UnknownLoc::get(&context), error.what());
}

void Watch::warn(const std::string &message) {
  progress.interrupt([&] { options.warn(message); });
}

} // namespace tenon
