// An archive from torch.export needs PyTorch's decompositions, so a Python program converts it.

#include "base/Files.h"
#include "io/TensorFiles.h"
#include "tools/tenon/Commands.h"

#include "llvm/ADT/ScopeExit.h"
#include "llvm/Support/FileSystem.h"
#include "llvm/Support/Program.h"

#include <cerrno>

namespace tenon::cli {

using base::Buffer;
using base::fail;
using std::filesystem::path;

namespace {

/// pip installs it beside the command that the user has run.
std::string findConverter(const Options &options) {
  llvm::ErrorOr<std::string> command = llvm::sys::findProgramByName(program_invocation_name);
  path converter =
      command ? std::filesystem::canonical(*command).replace_filename("tenon-pt2") : "";
  if (!llvm::sys::fs::can_execute(converter.string()))
    fail(options.file, ": reading an archive from torch.export needs Tenon's Python package: "
                       "pip install 'tenon-mlir[torch]'");
  return converter;
}

} // namespace

void convertArchive(Options &options) {
  if (!options.weightFiles.empty())
    fail(options.file, " holds its own weights");
  std::string converter = findConverter(options);
  llvm::SmallString<128> made;
  if (std::error_code error = llvm::sys::fs::createUniqueDirectory("tenon", made))
    fail("cannot make a temporary folder: ", error.message());
  llvm::scope_exit cleanUp([&] { std::ignore = llvm::sys::fs::remove_directories(made); });
  path folder = made.c_str();

  // The file may be a pipe, which has been read already.
  base::writeFile(folder / "model.pt2", {{{options.contents.data(), options.contents.size()}}});
  int status = llvm::sys::ExecuteAndWait(converter, {converter, made, options.file});
  if (std::filesystem::exists(folder / "error"))
    fail(Buffer::read(folder / "error").text());
  if (status != 0)
    fail(options.file, ": ", converter, " has failed to convert it");
  // The archive has no lines, and a failed check then names the line of the model's source.
  options.file = '<' + options.file + '>';
  options.contents = Buffer::read(folder / "model.mlir");
  options.compile.weights = io::readNamedTensors(folder / "weights.safetensors", Buffer::read);
}

} // namespace tenon::cli
