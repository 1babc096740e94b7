// From the command line to a program and its inputs, and `tenon compile`.

#include "base/FileKind.h"
#include "base/Files.h"
#include "compiler/driver/Cache.h"
#include "io/TensorFiles.h"
#include "runtime/ranks/Ranks.h"
#include "tools/tenon/Commands.h"
#include "tools/tenon/Values.h"

#include "llvm/ADT/StringExtras.h"

namespace tenon::cli {

using namespace runtime;

namespace {

io::Opener openerFor(const Options &options) {
  return [&options](const std::filesystem::path &path) { return openInput(options, path); };
}

std::vector<NamedTensor> readAll(const Options &options, const std::vector<std::string> &files) {
  std::vector<NamedTensor> tensors;
  for (const std::string &file : files)
    std::ranges::move(io::readNamedTensors(file, openerFor(options)), std::back_inserter(tensors));
  return tensors;
}

Program compileModel(const Options &options, decltype(&compile) compiler = compileCached) {
  Buffer image = compiler(options.contents.text(), options.file, options.compile);
  return naming(options.file, [&] { return Program(std::move(image), options.load); });
}

std::optional<size_t> indexOf(const std::string &name, std::span<const Input> inputs) {
  auto input = std::ranges::find(inputs, name, &Input::label);
  if (input == inputs.end())
    input = std::ranges::find_if(inputs, [&](const Input &each) { return each.isCalled(name); });
  return input == inputs.end() ? std::nullopt : std::optional<size_t>(input - inputs.begin());
}

std::string someOf(std::span<const Input> inputs) {
  constexpr size_t shown = 8;
  std::string text = inputs.empty() ? "none" : inputs[0].label;
  for (size_t i = 1; i < std::min(inputs.size(), shown); ++i)
    text += ", " + inputs[i].label;
  return inputs.size() > shown ? text + ", ..." : text;
}

/// The tensors on the command line.
class Given {
public:
  explicit Given(const Options &options) : named(readAll(options, options.namedFiles)) {
    std::erase_if(named, [](const NamedTensor &given) { return !given.tiedTo.empty(); });
    for (const std::string &file : options.positionalFiles)
      inOrder.push_back(io::readOneTensor(file, openerFor(options)));
  }

  /// The tensor for each input, or null. Those in order go to the inputs that are left.
  std::vector<const Tensor *> match(std::span<const Input> inputs) const {
    std::vector<const Tensor *> tensors(inputs.size());
    for (const NamedTensor &given : named) {
      std::optional<size_t> index = indexOf(given.name, inputs);
      if (!index)
        index = indexOfUnnamed(given.name, inputs);
      if (!index)
        fail("the tensor `", given.name, "` is not an input of the program, which takes ",
             someOf(inputs));
      if (tensors[*index])
        fail("argument ", inputs[*index].label, " is given twice");
      tensors[*index] = &given.tensor;
    }
    if (count() > inputs.size())
      fail("expected ", inputs.size(), " inputs (", someOf(inputs), "), given ", count());
    for (const NamedTensor &given : inOrder) {
      size_t next = std::ranges::find(tensors, nullptr) - tensors.begin();
      if (!inputs[next].isCalled(given.name) && indexOf(given.name, inputs))
        fail("the tensor `", given.name, "` comes in the place of ", inputs[next].label,
             ", but has another input's name; give it with --inputs");
      tensors[next] = &given.tensor;
    }
    return tensors;
  }

  size_t count() const { return named.size() + inOrder.size(); }

private:
  /// `numpy.savez` calls the arrays that it is given by position arr_0, arr_1 and so on.
  static std::optional<size_t> indexOfUnnamed(llvm::StringRef name, std::span<const Input> inputs) {
    size_t index = 0;
    if (name.consume_front("arr_") && llvm::to_integer(name, index, 10) && index < inputs.size())
      return index;
    return std::nullopt;
  }

  std::vector<NamedTensor> named, inOrder;
};

Program compileForEverySize(const Options &options, decltype(&compile) compiler) {
  Options open = withWeights(options);
  open.compile.keepsShapesOpen = true;
  return compileModel(open, compiler);
}

bool hasOpenInput(const Program &program) {
  return std::ranges::any_of(program.inputs(), &Input::isOpen);
}

Program loadFile(const Options &options) {
  Program program = naming(options.file, [&] { return Program(options.contents, options.load); });
  if (!options.compileFlag.empty())
    fail(options.file, " is already compiled, so ", options.compileFlag, " cannot apply");
  if (!options.compile.shapes.empty() && !hasOpenInput(program))
    fail(options.file, " is already compiled for fixed shapes, so --shape cannot apply");
  return program;
}

/// An open program at the shapes of `--shape`, and else of `tensors`, which may be null.
Program close(const Program &program, const Options &options,
              std::span<const Tensor *const> tensors) {
  const std::vector<Input> &inputs = program.inputs();
  std::vector<TensorType> types;
  for (auto [input, tensor] : llvm::zip_equal(inputs, tensors))
    types.push_back(tensor ? tensor->type : input.type);
  for (const auto &[name, shape] : options.compile.shapes) {
    std::optional<size_t> index = indexOf(name, inputs);
    if (!index)
      fail("the shape's name `", name, "` is not an input of the program, which takes ",
           someOf(inputs));
    types[*index].shape = shape;
  }
  for (auto [input, type] : llvm::zip_equal(inputs, types))
    if (std::ranges::count(type.shape, Port::open) > 0)
      fail(input.title(), " is ", input.str(), " and needs a shape, from an input or from --shape");
  return program.forInputs(types);
}

/// Takes what a compile has asked for from the command line's tensors. False if that is nothing
/// new.
bool fillIn(CompileOptions &options, const MissingShapes &missing, const Given &given) {
  std::vector<Input> inputs;
  for (const auto &[label, name] : missing.inputs())
    inputs.push_back({{.type = {}, .name = name}, label});
  std::vector<const Tensor *> tensors = given.match(inputs);
  size_t known = options.shapes.size() + options.values.size();
  for (auto [input, tensor] : llvm::zip_equal(inputs, tensors)) {
    if (tensor)
      options.shapes.emplace(input.label, tensor->type.shape);
    if (tensor && llvm::is_contained(missing.neededValues(), input.label))
      options.values.push_back({input.label, *tensor});
  }
  return options.shapes.size() + options.values.size() > known;
}

Program loadOrCompile(Options options, const Given &given) {
  if (isCompiled(options)) {
    Program program = loadFile(options);
    return hasOpenInput(program) ? close(program, options, given.match(program.inputs())) : program;
  }
  options = withWeights(std::move(options));
  while (true) {
    try {
      return compileModel(options);
    } catch (const MissingShapes &missing) {
      if (!fillIn(options.compile, missing, given))
        throw;
    }
  }
}

} // namespace

Buffer openInput(const Options &options, const std::filesystem::path &path) {
  requireDistinct(options.output, path);
  return openFile(path, options.load);
}

bool isCompiled(const Options &options) {
  return kindOf(options.contents.text()) == FileKind::Program || options.file.ends_with(".tenon");
}

Program loadForDescribing(const Options &options) {
  if (!isCompiled(options))
    return compileForEverySize(options, compileCached);
  Program program = loadFile(options);
  if (options.compile.shapes.empty())
    return program;
  return close(program, options, std::vector<const Tensor *>(program.inputs().size()));
}

Options withWeights(Options options) {
  if (options.compile.weights.empty())
    options.compile.weights = readAll(options, options.weightFiles);
  options.against.weights = options.compile.weights;
  return options;
}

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
           input.label, ", a ", input.type.str(), ", needs --input, --inputs or --random",
           input.name.empty() ? "" : "; the model calls it `" + input.name + '`',
           options.weightFiles.empty() ? "" : ", and it is not among the weights");
    inputs.push_back(tensor ? *tensor : randomTensor(input.type, generator));
    input.check(inputs.back().type);
  }
  naming(options.file, [&] {
    if (std::string warning = device::attach(program, options.device, options.disabled);
        !warning.empty())
      std::cerr << "tenon: warning: " << warning << '\n';
  });
  return {program, inputs};
}

Program recompile(Options options, const Program &like, Observe observe) {
  options.compile.observe = observe;
  for (const Input &input : like.inputs())
    options.compile.shapes.emplace(input.label, input.type.shape);
  return compileModel(options);
}

void compileCommand(const Options &options) {
  for (const std::filesystem::path &path : otherFilesOf(options.contents.text(), options.file))
    requireDistinct(options.output, path);
  compileForEverySize(options, compile).save(options.output);
}

} // namespace tenon::cli
