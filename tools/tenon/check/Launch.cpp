#include "tools/tenon/check/Launch.h"

#include "io/Formats.h"
#include "tools/tenon/Exit.h"
#include "tools/tenon/Values.h"

#include "llvm/ADT/ScopeExit.h"
#include "llvm/Support/FileSystem.h"
#include "llvm/Support/Program.h"

#include <unistd.h>

namespace tenon::cli {

using namespace runtime;
namespace fs = std::filesystem;

static std::vector<std::vector<Tensor>> launch(const Program &program) {
  llvm::ErrorOr<std::string> mpirun = llvm::sys::findProgramByName("mpirun");
  if (!mpirun)
    fail("it needs ", program.ranks(), " ranks, and so `mpirun`; install openmpi-bin");
  llvm::SmallString<128> name;
  if (std::error_code error = llvm::sys::fs::createUniqueDirectory("tenon-check", name))
    fail("cannot make a temporary folder: ", error.message());
  fs::path folder = name.str().str();
  llvm::scope_exit cleanUp([&] { std::ignore = llvm::sys::fs::remove_directories(name); });
  program.save(folder / "program.tenon");

  // `mpirun` takes over the file's time limit, so that no rank outlives it.
  unsigned seconds = std::max(alarm(0), 1U);
  std::vector<std::string> words{*mpirun,
                                 "--oversubscribe",
                                 "--allow-run-as-root",
                                 "--timeout",
                                 join(seconds),
                                 "-n",
                                 join(program.ranks()),
                                 fs::read_symlink("/proc/self/exe"),
                                 "run",
                                 folder / "program.tenon",
                                 "--random",
                                 "--output",
                                 folder / "{rank}.safetensors"};
  int status = llvm::sys::ExecuteAndWait(*mpirun, llvm::to_vector_of<llvm::StringRef>(words), {},
                                         {llvm::StringRef(), llvm::StringRef(), std::nullopt});
  alarm(seconds);
  if (status == OwnFault)
    throw std::logic_error("a rank crashed");
  require(status == 0, "the run on several ranks failed");

  std::vector<std::vector<Tensor>> all(program.ranks());
  for (size_t rank = 0; rank < all.size(); ++rank) {
    std::vector<NamedTensor> named =
        io::parseSafetensors(Buffer::read(folder / join(rank, ".safetensors")));
    for (size_t i = 0; i < named.size(); ++i)
      all[rank].push_back(std::ranges::find(named, join("result", i), &NamedTensor::name)->tensor);
  }
  return all;
}

std::vector<std::vector<Tensor>> runOnRandomInputs(const Program &program) {
  if (program.ranks() > 1)
    return launch(program);
  std::mt19937_64 generator; // NOLINT(bugprone-random-generator-seed): runs must repeat.
  std::vector<Tensor> inputs;
  for (const Input &input : program.inputs())
    inputs.push_back(randomTensor(input.type, generator));
  return {program(inputs)};
}

} // namespace tenon::cli
