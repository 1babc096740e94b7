#include "compiler/driver/Watch.h"

#include "base/Files.h"

#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/FileSystem.h"
#include "llvm/Support/FormatVariadic.h"
#include "llvm/Support/Path.h"

using namespace mlir;

namespace tenon {
namespace {

namespace fs = llvm::sys::fs;

/// The highest number that the name of a file in `folder` begins with, or 0.
int64_t lastNumberIn(const std::string &folder) {
  int64_t last = 0;
  std::error_code error;
  for (fs::directory_iterator file(folder, error), end; file != end && !error;
       file.increment(error)) {
    StringRef name = llvm::sys::path::filename(file->path());
    int number = 0;
    if (llvm::to_integer(name.split('.').first, number, /*Base=*/10))
      last = std::max<int64_t>(last, number);
  }
  return last;
}

/// Numbers this compile after those that the folder already has, from any process. Making the file
/// of the model claims the number.
std::string claimPrefix(const std::string &folder) {
  std::error_code error = fs::create_directories(folder);
  for (int64_t number = lastNumberIn(folder) + 1; !error || error == std::errc::file_exists;
       ++number) {
    std::string prefix = llvm::formatv("{0}/{1,0+3}", folder, number);
    llvm::raw_fd_ostream claim(prefix + ".00-model", error, fs::CD_CreateNew);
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

LogicalResult Watch::dumpModel(StringRef model) {
  return prefix.empty() ? success() : dump("", model);
}

LogicalResult Watch::dumpIr(ModuleOp module, bool hasFailed) {
  if (prefix.empty())
    return success();
  // Large weights would bury the ops, and take twice their own size in every phase. A resource is
  // printed after the ops, as two digits for each byte, behind a few that give its alignment.
  constexpr int64_t shownElements = 256, shownResourceBytes = 64 << 10, headerLength = 12;
  OpPrintingFlags flags;
  flags.elideLargeElementsAttrs(shownElements);
  flags.elideLargeResourceString(2 * shownResourceBytes + headerLength);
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
