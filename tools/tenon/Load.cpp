// From the command line to a program and its inputs, and `tenon compile`.

#include "compiler/driver/Cache.h"
#include "runtime/Files.h"
#include "runtime/Ranks.h"
#include "tools/tenon/Commands.h"
#include "tools/tenon/Progress.h"
#include "tools/tenon/Values.h"

namespace tenon::cli {

using namespace runtime;

namespace {

std::vector<NamedTensor> readAll(const std::vector<std::string> &files) {
  std::vector<NamedTensor> tensors;
  for (const std::string &file : files)
    std::ranges::move(readSafetensors(file), std::back_inserter(tensors));
  return tensors;
}

Program compileModel(const Options &options, decltype(&compile) compiler = compileCached) {
  CompileOptions flags = options.compile;
  flags.weights = readAll(options.weightFiles);
  Progress progress;
  flags.progress = [&](std::string_view stage) { progress.set(join("compiling: ", stage)); };
  Buffer image = compiler(options.text(), options.file, flags);
  return naming(options.file, [&] { return Program(image, options.load); });
}

/// The tensors on the command line.
class Given {
public:
  explicit Given(const Options &options) : named(readAll(options.safetensorsFiles)) {
    for (const std::string &file : options.npyFiles)
      inOrder.push_back(readNpy(file));
  }

  /// The tensor for each input, or null. Those without names go to the inputs that are left.
  std::vector<const Tensor *> match(std::span<const Input> inputs) const {
    std::vector<const Tensor *> tensors(inputs.size());
    for (const NamedTensor &given : named) {
      auto input = std::ranges::find(inputs, given.name, &Input::label);
      if (input == inputs.end())
        input =
            std::ranges::find_if(inputs, [&](const Input &i) { return i.isCalled(given.name); });
      if (input == inputs.end())
        fail("the tensor `", given.name, "` is not an input of the program, which takes ",
             someOf(inputs));
      if (std::exchange(tensors[input - inputs.begin()], &given.tensor))
        fail("argument ", input->label, " is given twice");
    }
    if (count() > inputs.size())
      fail("expected ", inputs.size(), " inputs (", someOf(inputs), "), given ", count());
    for (const Tensor &tensor : inOrder)
      *std::ranges::find(tensors, nullptr) = &tensor;
    return tensors;
  }

  size_t count() const { return named.size() + inOrder.size(); }

private:
  static std::string someOf(std::span<const Input> inputs) {
    constexpr size_t shown = 8;
    std::string text = inputs.empty() ? "none" : inputs[0].label;
    for (size_t i = 1; i < std::min(inputs.size(), shown); ++i)
      text += ", " + inputs[i].label;
    return inputs.size() > shown ? text + ", ..." : text;
  }

  std::vector<NamedTensor> named;
  std::vector<Tensor> inOrder;
};

Program loadOrCompile(Options options, const Given &given) {
  if (Program::isImage(options.contents.span()) || options.file.ends_with(".tenon")) {
    if (!options.compileFlag.empty())
      fail(options.file, " is already compiled, so ", options.compileFlag, " cannot apply");
    return naming(options.file, [&] { return Program(options.contents, options.load); });
  }
  try {
    return compileModel(options);
  } catch (const MissingShapes &missing) {
    std::vector<Input> inputs;
    for (const auto &[label, name] : missing.inputs)
      inputs.push_back({{}, label, name});
    std::vector<const Tensor *> tensors = given.match(inputs);
    for (size_t i = 0; i < inputs.size(); ++i)
      if (tensors[i])
        options.compile.shapes.emplace(inputs[i].label, tensors[i]->type.shape);
    return compileModel(options);
  }
}

} // namespace

std::pair<Program, std::vector<Tensor>> prepareRun(const Options &options) {
  setThreadCount(options.threads);
  Given given(options);
  Program program = loadOrCompile(options, given);
  naming(options.file, [&] {
    requireRanks(program.ranks());
    program.prepare();
  });
  std::mt19937_64 generator(options.seed);
  std::vector<Tensor> inputs;
  for (const Tensor *tensor : given.match(program.inputs())) {
    const Input &input = program.inputs()[inputs.size()];
    if (!tensor && !options.random)
      fail("expected ", program.inputs().size(), " inputs, given ", given.count(), ": argument ",
           input.label, ", a ", input.type.str(), ", needs --input, --inputs or --random");
    inputs.push_back(tensor ? *tensor : randomTensor(input.type, generator));
    input.check(inputs.back().type);
  }
  naming(options.file, [&] { device::attach(program, options.device, options.disabled); });
  return {program, inputs};
}

Program recompile(Options options, const Program &like, Observe observe) {
  options.compile.observe = observe;
  for (const Input &input : like.inputs())
    options.compile.shapes.emplace(input.label, input.type.shape);
  return compileModel(options);
}

void compileCommand(const Options &options) { compileModel(options, compile).save(options.output); }

} // namespace tenon::cli
