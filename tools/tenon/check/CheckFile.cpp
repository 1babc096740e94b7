#include "tools/tenon/check/CheckFile.h"

#include "runtime/Program.h"
#include "tools/tenon/Values.h"
#include "tools/tenon/check/Expectation.h"
#include "tools/tenon/check/Launch.h"

#include "mlir/IR/BuiltinOps.h"
#include "llvm/ADT/StringExtras.h"

namespace tenon::cli {

using namespace runtime;
using llvm::StringRef;

namespace {

/// The parts between `// -----` lines, each after enough newlines to keep its line numbers.
std::vector<std::string> splitPrograms(StringRef text) {
  std::vector<std::string> programs;
  size_t begin = 0;
  auto endAt = [&](size_t end) {
    programs.push_back(std::string(text.take_front(begin).count('\n'), '\n') +
                       text.slice(begin, end).str());
    begin = end;
  };
  for (StringRef line : llvm::split(text, '\n'))
    if (line.rtrim().ends_with("// -----"))
      endAt(line.end() - text.begin());
  endAt(text.size());
  // A separator before the first program or after the last one separates nothing.
  auto isBlank = [](StringRef program) {
    return llvm::all_of(llvm::split(program, '\n'), [](StringRef line) {
      return line.trim().empty() || line.trim().starts_with("//");
    });
  };
  if (!llvm::all_of(programs, isBlank))
    std::erase_if(programs, isBlank);
  return programs;
}

/// Returns the number of checks, which all held.
size_t checkProgram(const std::string &text, const std::string &name, CompileOptions options) {
  std::optional<std::vector<Expectation>> expectations;
  options.prepare = [&](mlir::ModuleOp module) {
    expectations = liftChecks(module, options.entry);
    return expectations.has_value();
  };
  Program program(compile(text, name, options));
  for (const std::vector<Tensor> &results : runOnRandomInputs(program)) {
    size_t next = 0;
    for (const Expectation &expectation : *expectations) {
      const Tensor &actual = results.at(next++);
      expectation.verify(actual, expectation.constant ? *expectation.constant : results.at(next++));
    }
  }
  return expectations->size();
}

void requireRefusal(const std::string &text, const CompileOptions &options) {
  StringRef wanted = StringRef(text).split("// expect-error:").second.split('\n').first.trim();
  // Not the file's own name, in which the wanted text might occur.
  const std::string name = "_";
  try {
    compile(text, name, options);
  } catch (const Error &error) {
    if (!StringRef(error.what()).contains_insensitive(wanted))
      fail("refused, but without `", wanted.str(), "` in the message: ", error.what());
    return;
  }
  fail("compiled, but should have been refused");
}

} // namespace

bool checkFile(const std::filesystem::path &path, const CompileOptions &options) {
  Buffer file = Buffer::read(path);
  std::string name = path.filename();
  bool mustBeRefused = name.starts_with("reject_");
  size_t checks = 0;
  for (const std::string &text : splitPrograms(file.text())) {
    if (mustBeRefused) {
      CompileOptions lifting = options;
      lifting.prepare = [&](mlir::ModuleOp module) {
        return liftChecks(module, options.entry).has_value();
      };
      requireRefusal(text, lifting);
      continue;
    }
    checks += checkProgram(text, name, options);
    CompileOptions hidden = options;
    hidden.hideConstants = true;
    naming("with constants hidden", [&] { checkProgram(text, name, hidden); });
  }
  return mustBeRefused || checks > 0;
}

} // namespace tenon::cli
