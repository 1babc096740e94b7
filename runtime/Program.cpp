#include "runtime/Program.h"

#include "base/FileKind.h"
#include "base/Files.h"
#include "base/FloatMode.h"
#include "base/Machine.h"
#include "format/Checksum.h"
#include "format/Collectives.h"
#include "runtime/Commands.h"
#include "runtime/Executor.h"
#include "runtime/Image.h"
#include "runtime/Stages.h"
#include "runtime/Variables.h"
#include "runtime/ranks/Ranks.h"

#include <cstring>
#include <fstream>
#include <iomanip>

namespace tenon::runtime {

std::string Port::str() const {
  std::string text = "tensor<";
  for (size_t dim = 0; dim < type.shape.size(); ++dim)
    text += type.shape[dim] == open ? join('[', formulas[dim], "]x") : join(type.shape[dim], 'x');
  return text.append(info(type.element).name) + ">";
}

void Input::check(const TensorType &given) const {
  auto fits = [](int64_t size, int64_t expected) {
    return size >= 0 && (expected == open || size == expected);
  };
  if (given.element != type.element || !std::ranges::equal(given.shape, type.shape, fits))
    fail("argument ", title(), ": expected ", str(), ", given ", given.str());
}

struct Program::Loaded {
  Pieces pieces;
  std::optional<Interface> interface;
  PlanCache plans;
  std::optional<Executor> executor;
  std::unique_ptr<Device> device;
  /// Whether the device's last run has not ended well. A fork may leave it so, in the child.
  bool isRunUnfinished = false;
  Mutex deviceTurn;
  std::vector<Variable> declared;

  uint64_t memoryLimit = 0;

  int ranks = 1;
  /// By which the ranks see that they all run the same program.
  uint64_t checksum = 0;

  void execute(const Plan &plan, void *const *inputs, void *const *results,
               const Observer &observer) {
    auto run = [&] {
      if (device)
        executeOnDevice(plan, inputs, results, observer);
      else
        executor->run(plan, inputs, results, observer, /*device=*/nullptr);
    };
    if (ranks == 1)
      run();
    else
      runTogether(checksum, run);
  }

  /// Gives the executor the variables' values after the caller's inputs, and the memory for their
  /// next values after the caller's results.
  void executeWithVariables(const Plan &plan, Variables &variables, void *const *inputData,
                            void *const *resultData, const Observer &observer) {
    const auto &[inputs, allInputs, results, allResults] = plan.interface;
    std::vector<void *> data;
    data.reserve(allInputs.size() + allResults.size());
    data.insert(data.end(), inputData, inputData + inputs.size());
    for (const Buffer &value : variables.now())
      data.push_back(value.data());
    data.insert(data.end(), resultData, resultData + results.size());
    for (const Buffer &value : variables.next())
      data.push_back(value.data());
    execute(plan, data.data(), data.data() + allInputs.size(), observer);

    // A next value may have been left in a donated input.
    for (size_t i = 0; i < variables.next().size(); ++i) {
      const Buffer &next = variables.next()[i];
      int input = allResults[results.size() + i].inInput;
      if (input >= 0 && !declared[i].isInPlace)
        std::memcpy(next.data(), inputData[input], next.size());
    }
    variables.advance();
  }

  void executeOnDevice(const Plan &plan, void *const *inputs, void *const *results,
                       const Observer &observer) {
    DelayFork delay;
    if (isRunUnfinished)
      device->finish(/*succeeded=*/false);
    isRunUnfinished = true;
    executor->run(plan, inputs, results, observer, device.get());
    isRunUnfinished = false;
  }

  void requireMemory(const Plan &plan) const {
    if (plan.memoryBytes > double(memoryLimit))
      fail("a run of the program needs ", std::fixed, std::setprecision(0), plan.memoryBytes,
           " bytes, but the limit on its memory (--max-memory) is ", memoryLimit);
  }

  /// They are the last inputs and results, which the caller does not see.
  void loadVariables(const fb::Program &program) {
    const auto &[inputs, allInputs, results, allResults] = *interface;
    for (size_t i = 0; i < allInputs.size() - inputs.size(); ++i) {
      const Input &input = allInputs[inputs.size() + i];
      const Result &result = allResults[results.size() + i];
      const fb::Variable &stored = *program.variables()->Get(i);
      const auto &value = *stored.initial_value();
      require(input.type == result.type && !input.isOpen() &&
                  (value.size() == 0 || size_t(input.type.bytes()) == value.size()),
              "a variable has several types");
      bool isInPlace = result.inInput >= std::ssize(inputs);
      require(input.donated || !isInPlace, "a variable that is not donated is updated in place");
      declared.push_back({input.type, std::as_bytes(std::span(value.data(), value.size())),
                          isInPlace, stored.is_random()});
    }
  }
};

Program::Program(Buffer image, const LoadOptions &options) : loaded(std::make_shared<Loaded>()) {
  const fb::Program &program = verifyImage(image, options);
  naming("the program is malformed", [&] {
    require(program.ranks() >= 1 && program.ranks() <= mostRanks, "the rank count is out of range");
    verifyFormulas(program);
    loaded->interface.emplace(program);
    loaded->loadVariables(program);
  });
  if (loaded->interface->isOpen()) {
    naming("the program is malformed", [&] { verifyReferences(program); });
  } else {
    std::vector<TensorType> types;
    for (const Input &input : inputs())
      types.push_back(input.type);
    plan = std::make_shared<Plan>(program, *loaded->interface, types);
  }
  auto weights = naming("the program is malformed", [&] { return weightsOf(program); });
  loaded->ranks = int(program.ranks());
  std::memcpy(&loaded->checksum, image.data() + program.weights_offset() - sealBytes, sealBytes);

  // A mapped file could change under another program, and the system shares its pages anyway.
  bool ownsImage = image.isUnique() && !options.mmap;
  loaded->pieces = Pieces(std::move(image), weights);
  if (ownsImage)
    loaded->pieces.share();
  loaded->executor.emplace(program, loaded->pieces, /*isTrusted=*/options.native);
  loaded->memoryLimit = options.maxMemory ? options.maxMemory : usableMemory();
  if (options.maxMemory && plan)
    loaded->requireMemory(*plan);
  variables = std::make_shared<Variables>(loaded->declared);
  if (program.stages()) {
    ownStages = loadStages(*this, options);
    plan = nullptr;
  }
}

Buffer openFile(const std::filesystem::path &path, const LoadOptions &options) {
  if (options.mmap)
    return Buffer::map(path);
  std::error_code unknown;
  uint64_t size = std::filesystem::file_size(path, unknown);
  if (!unknown && options.maxMemory && size > options.maxMemory) {
    // Another kind of file gets the error that names its kind.
    std::string start(64, '\0');
    std::ifstream(path).read(start.data(), std::ssize(start));
    if (kindOf(start) == FileKind::Program)
      fail(path.string(), ": the program has ", size,
           " bytes, but the limit on its memory (--max-memory) is ", options.maxMemory);
  }
  return Buffer::read(path);
}

Program Program::load(const std::filesystem::path &path, const LoadOptions &options) {
  Buffer image = openFile(path, options);
  return naming(path.string(), [&] { return Program(std::move(image), options); });
}

/// A copy of a file's first piece, in which the inputs have the shapes of `inputs`.
static Buffer withShapes(const Buffer &head, std::span<const Input> inputs) {
  Buffer copy = Buffer::copyOf(head.span());
  const fb::Program &original = *fb::GetProgram(head.data());
  for (size_t i = 0; i < inputs.size(); ++i) {
    const auto *stored =
        reinterpret_cast<const std::byte *>(original.inputs()->Get(i)->shape()->Data());
    std::ranges::copy(std::as_bytes(std::span(inputs[i].type.shape)),
                      copy.data() + (stored - head.data()));
  }
  seal({copy.data(), original.weights_offset()});
  return copy;
}

void Program::save(const std::filesystem::path &path) const {
  requireSavable(*this);
  std::vector<Buffer> all = pieces();
  if (plan && loaded->interface->isOpen())
    all.front() = withShapes(all.front(), inputs());
  std::vector<std::span<const std::byte>> spans;
  for (const Buffer &piece : all)
    spans.push_back(piece.span());
  writeFile(path, spans);
}

Program Program::forInputs(std::span<const TensorType> types) const {
  if (types.size() != inputs().size())
    fail("expected ", inputs().size(), " inputs, given ", types.size());
  Program closed = *this;
  if (!ownStages.empty())
    closed.ownStages.front() = ownStages.front().forInputs(types);
  else if (isOpen())
    closed.plan = loaded->plans.get(flatbuffer(), *loaded->interface, types);
  for (size_t i = 0; i < types.size(); ++i)
    closed.inputs()[i].check(types[i]);
  return closed;
}

Plan &Program::closedPlan() const {
  if (plan)
    return *plan;
  require(ownStages.empty(), "the sizes of the program's results depend on the values of its "
                             "inputs, so it cannot write them to memory that the caller gives");
  const Input &input = *std::ranges::find_if(inputs(), &Input::isOpen);
  fail(input.title(), " is ", input.str(), " and needs a shape");
}

Port Program::tensor(uint32_t number) const {
  const fb::Tensor &stored = *flatbuffer().tensors()->Get(number);
  return portOf(flatbuffer(), plan ? plan->sizes.typeOf(stored) : storedTypeOf(stored));
}

int64_t Program::resolve(int64_t stored) const { return closedPlan().sizes(stored); }

const std::vector<Input> &Program::inputs() const {
  if (!ownStages.empty())
    return ownStages.front().inputs();
  return (plan ? plan->interface : *loaded->interface).inputs;
}
const std::vector<Result> &Program::results() const {
  if (!ownStages.empty())
    return ownStages.back().results();
  return (plan ? plan->interface : *loaded->interface).results;
}
int Program::ranks() const { return loaded->ranks; }
const fb::Program &Program::flatbuffer() const { return *fb::GetProgram(pieces().front().data()); }
const std::vector<Buffer> &Program::pieces() const { return loaded->pieces.all(); }
const std::byte *Program::weightAt(uint64_t offset) const {
  return loaded->pieces.weightAt(offset);
}

Program Program::session() const {
  Program own = *this;
  own.variables = std::make_shared<Variables>(loaded->declared);
  for (Program &stage : own.ownStages)
    stage = stage.session();
  return own;
}

void Program::reset() const {
  for (const Program &stage : ownStages)
    stage.reset();
  std::lock_guard lock(variables->turn);
  variables->reset(loaded->declared);
}

void Program::shareVariables(const Program &other) {
  // The compiler keeps all variables in the first stage.
  if (!other.ownStages.empty())
    return shareVariables(other.ownStages.front());
  if (!ownStages.empty())
    return ownStages.front().shareVariables(other);
  auto areAlike = [](const Variable &ours, const Variable &theirs) {
    return ours.type == theirs.type && ours.isInPlace == theirs.isInPlace;
  };
  require(std::ranges::equal(loaded->declared, other.loaded->declared, areAlike),
          "the model's variables have other shapes for these inputs than for earlier ones");
  variables = other.variables;
}

void Program::use(std::unique_ptr<Device> device) const { loaded->device = std::move(device); }

void Program::prepare() const {
  for (const Program &stage : ownStages)
    stage.prepare();
  if (loaded->ranks > 1)
    requireRanks(loaded->ranks);
  if (plan)
    loaded->requireMemory(*plan);
  loaded->executor->link(plan.get());
}

std::vector<Tensor> Program::operator()(std::span<const Tensor> given,
                                        const Observer &observer) const {
  if (given.size() != inputs().size())
    fail("expected ", inputs().size(), " inputs, given ", given.size());
  if (!ownStages.empty())
    return runStages(*this, given, [&](const Program &stage, std::span<const Tensor> tensors) {
      return stage(tensors, observer);
    });
  if (isOpen())
    return forInputs(typesOf(given))(given, observer);

  std::vector<void *> data;
  for (size_t i = 0; i < given.size(); ++i) {
    inputs()[i].check(given[i].type);
    data.push_back(given[i].data());
  }
  prepare();
  std::vector<Tensor> tensors;
  for (const Result &result : results()) {
    if (result.inInput < 0)
      tensors.push_back({result.type, Buffer::recycle(result.type.bytes())});
    else
      tensors.push_back({result.type, given[result.inInput].buffer});
    data.push_back(tensors.back().data());
  }
  run(data.data(), data.data() + given.size(), observer);
  return tensors;
}

void Program::runInto(void *const *inputs, void *const *results) const {
  run(inputs, results);
  for (size_t i = 0; i < this->results().size(); ++i) {
    const Result &result = this->results()[i];
    if (result.inInput < 0)
      continue;
    const auto *source = static_cast<const std::byte *>(inputs[result.inInput]);
    auto *destination = static_cast<std::byte *>(results[i]);
    if (destination != source)
      std::copy_n(source, result.type.bytes(), destination);
  }
}

void Program::run(void *const *inputs, void *const *results, const Observer &observer) const {
  prepare();
  DefaultFloatMode mode;
  std::unique_lock deviceLock(loaded->deviceTurn, std::defer_lock);
  if (loaded->device)
    deviceLock.lock();
  if (loaded->declared.empty()) {
    loaded->execute(closedPlan(), inputs, results, observer);
    return;
  }
  std::lock_guard lock(variables->turn);
  loaded->executeWithVariables(closedPlan(), *variables, inputs, results, observer);
}

} // namespace tenon::runtime
