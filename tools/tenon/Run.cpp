// `tenon compile`, `run` and `bench`.

#include "runtime/Files.h"
#include "runtime/Program.h"
#include "tools/tenon/Commands.h"
#include "tools/tenon/Progress.h"
#include "tools/tenon/Values.h"

#include <fstream>
#include <iostream>
#include <nlohmann/json.hpp>

namespace tenon::cli {

using namespace runtime;

namespace {

std::vector<NamedTensor> readAll(const std::vector<std::string> &files) {
  std::vector<NamedTensor> tensors;
  for (const std::string &file : files)
    std::ranges::move(readSafetensors(file), std::back_inserter(tensors));
  return tensors;
}

Buffer compileModel(const Buffer &model, const Options &options) {
  CompileOptions flags = options.compile;
  flags.weights = readAll(options.weightFiles);
  Progress progress;
  flags.progress = [&](std::string_view stage) { progress.set(join("compiling: ", stage)); };
  return compile({reinterpret_cast<const char *>(model.data()), model.size()}, options.file, flags);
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
  Buffer file = Buffer::map(options.file);
  if (Program::isImage(file.span()) || options.file.ends_with(".tenon")) {
    if (!options.compileFlag.empty())
      fail(options.file, " is already compiled, so ", options.compileFlag, " cannot apply");
    return naming(options.file, [&] { return Program(file); });
  }
  try {
    return Program(compileModel(file, options));
  } catch (const MissingShapes &missing) {
    std::vector<Input> inputs;
    for (const auto &[label, name] : missing.inputs)
      inputs.push_back({{}, label, name});
    std::vector<const Tensor *> tensors = given.match(inputs);
    for (size_t i = 0; i < inputs.size(); ++i)
      if (tensors[i])
        options.compile.shapes.emplace(inputs[i].label, tensors[i]->type.shape);
    return Program(compileModel(file, options));
  }
}

/// `getrusage` would count the process that started this one.
double peakMegabytes() {
  std::ifstream status("/proc/self/status");
  double kibibytes = 0;
  for (std::string word; status >> word && word != "VmHWM:";) {
  }
  status >> kibibytes;
  return kibibytes * 1024 / 1e6;
}

} // namespace

std::pair<Program, std::vector<Tensor>> prepareRun(const Options &options) {
  setThreadCount(options.threads);
  Given given(options);
  Program program = loadOrCompile(options, given);
  naming(options.file, [&] { program.prepare(); });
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
  return {program, inputs};
}

void repeat(const Options &options, std::span<const Tensor> inputs, std::span<const Tensor> results,
            const std::function<void(void *const *, void *const *)> &run) {
  std::vector<void *> data;
  for (std::span<const Tensor> tensors : {inputs, results})
    for (const Tensor &tensor : tensors)
      data.push_back(tensor.data());
  constexpr int64_t fewestRuns = 3, mostRuns = 1'000'000;
  auto isEnough = [&, begin = Clock::now()](int64_t runs) {
    return options.runs
               ? runs == options.runs
               : runs == mostRuns || (runs >= fewestRuns && secondsSince(begin) >= options.seconds);
  };
  for (int64_t runs = 0; !isEnough(runs); ++runs)
    run(data.data(), data.data() + inputs.size());
}

void compileCommand(const Options &options) {
  Program(compileModel(Buffer::map(options.file), options)).save(options.output);
}

void runCommand(const Options &options) {
  auto [program, inputs] = prepareRun(options);
  bool npy = options.output.ends_with(".npy");
  if (npy && program.results().size() != 1)
    fail("a .npy file holds one tensor, but there are ", program.results().size(),
         " results; write a .safetensors file");
  std::vector<NamedTensor> results;
  for (const Tensor &tensor : program(inputs))
    results.push_back({join("result", results.size()), tensor});

  if (npy)
    return writeNpy(options.output, results[0].tensor);
  if (!options.output.empty())
    return writeSafetensors(options.output, results);
  for (const auto &[name, tensor] : results) {
    std::cout << name << ": " << tensor.type.str() << '\n';
    print(std::cout, tensor);
    std::cout << '\n';
  }
}

void benchCommand(const Options &options) {
  Clock::time_point start = Clock::now();
  auto [program, inputs] = prepareRun(options);
  double setupSeconds = secondsSince(start);

  start = Clock::now();
  std::vector<Tensor> results = program(inputs);
  double first = secondsSince(start) * 1e3;
  std::vector<double> times;
  repeat(options, inputs, results, [&](void *const *from, void *const *to) {
    start = Clock::now();
    program.run(from, to);
    times.push_back(secondsSince(start) * 1e3);
  });
  std::ranges::sort(times);

  nlohmann::ordered_json report{{"median_ms", times[times.size() / 2]},
                                {"min_ms", times.front()},
                                {"p90_ms", times[times.size() * 9 / 10]},
                                {"first_ms", first},
                                {"runs", times.size()},
                                {"threads", threadCount()},
                                {"setup_s", setupSeconds},
                                {"peak_memory_mb", peakMegabytes()}};
  if (options.json)
    std::cout << report.dump(2) << '\n';
  else
    for (const auto &item : report.items())
      std::cout << std::left << std::setw(16) << item.key() << item.value().get<double>() << '\n';
}

} // namespace tenon::cli
