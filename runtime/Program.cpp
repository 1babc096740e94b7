#include "runtime/Program.h"

#include "base/FileKind.h"
#include "base/Files.h"
#include "base/FloatMode.h"
#include "base/Machine.h"
#include "format/Checksum.h"
#include "runtime/Executor.h"
#include "runtime/Image.h"
#include "runtime/Variables.h"
#include "runtime/ranks/Ranks.h"

#include <cstring>
#include <fstream>
#include <iomanip>

namespace tenon::runtime {

void Input::check(const TensorType &given) const {
  if (given != type)
    fail("argument ", label, name.empty() ? "" : " (" + name + ")", ": expected ", type.str(),
         ", given ", given.str());
}

struct Program::Loaded {
  Pieces pieces;
  /// The caller's, and the executor's, which go on with the variables.
  std::vector<Input> inputs, allInputs;
  std::vector<Result> results, allResults;
  std::optional<Executor> executor;
  std::unique_ptr<Device> device;
  /// Whether the device's last run has not ended well. A fork may leave it so, in the child.
  bool isRunUnfinished = false;
  std::shared_ptr<Variables> variables = std::make_shared<Variables>();

  /// As a double, since a damaged file's sizes may add up to anything.
  double memoryBytes = 0;
  uint64_t memoryLimit = 0;

  int ranks = 1;
  /// By which the ranks see that they all run the same program.
  uint64_t checksum = 0;

  void execute(void *const *inputs, void *const *results, const Observer &observer) {
    auto run = [&] {
      if (device)
        executeOnDevice(inputs, results, observer);
      else
        executor->run(inputs, results, observer, /*device=*/nullptr);
    };
    if (ranks == 1)
      run();
    else
      runTogether(checksum, run);
  }

  /// Gives the executor the variables' values after the caller's inputs, and the memory for their
  /// next values after the caller's results.
  void executeWithVariables(void *const *inputData, void *const *resultData,
                            const Observer &observer) {
    std::vector<void *> data;
    data.reserve(allInputs.size() + allResults.size());
    data.insert(data.end(), inputData, inputData + inputs.size());
    for (const Buffer &value : variables->now())
      data.push_back(value.data());
    data.insert(data.end(), resultData, resultData + results.size());
    for (const Buffer &value : variables->next())
      data.push_back(value.data());
    execute(data.data(), data.data() + allInputs.size(), observer);

    // A next value may have been left in a donated input.
    for (size_t i = 0; i < variables->next().size(); ++i) {
      const Buffer &next = variables->next()[i];
      int input = allResults[results.size() + i].inInput;
      if (input >= 0)
        std::memcpy(next.data(), inputData[input], next.size());
    }
    variables->advance();
  }

  void executeOnDevice(void *const *inputs, void *const *results, const Observer &observer) {
    DelayFork delay;
    if (isRunUnfinished)
      device->finish(/*succeeded=*/false);
    isRunUnfinished = true;
    executor->run(inputs, results, observer, device.get());
    isRunUnfinished = false;
  }

  void measureMemory(const fb::Program &program) {
    uint64_t fileBytes = program.weights_offset() + program.weights_bytes();
    memoryBytes = double(fileBytes) + program.arena_bytes() + executor->workspaceBytes();
    for (const Input &input : allInputs)
      memoryBytes += input.type.bytes();
    for (const Result &result : allResults)
      if (result.inInput < 0)
        memoryBytes += result.type.bytes();
  }

  void requireMemory() const {
    if (memoryBytes > double(memoryLimit))
      fail("a run of the program needs ", std::fixed, std::setprecision(0), memoryBytes,
           " bytes, but the limit on its memory (--max-memory) is ", memoryLimit);
  }

  void loadInputs(const fb::Program &program) {
    for (const fb::Input *input : *program.inputs())
      inputs.push_back({.type = readType(*input),
                        .label = "arg" + std::to_string(input->position()),
                        .name = flatbuffers::GetString(input->name()),
                        .donated = input->donated()});
  }

  void loadResults(const fb::Program &program) {
    for (const fb::Result *result : *program.results()) {
      TensorType type = readType(*result);
      int64_t inInput = result->in_input();
      require(inInput < 0 || canHold(inInput, type),
              "a result lies in an input that is not donated, or not of its size");
      results.push_back(
          {.type = type, .name = flatbuffers::GetString(result->name()), .inInput = int(inInput)});
    }
  }

  bool canHold(size_t input, const TensorType &result) const {
    return input < inputs.size() && inputs[input].donated &&
           inputs[input].type.bytes() == result.bytes();
  }

  /// They are the last inputs and results, which the caller then no longer sees.
  void loadVariables(const fb::Program &program) {
    size_t count = flatbuffers::VectorLength(program.variables());
    require(count <= std::min(inputs.size(), results.size()),
            "a variable is not an input and result");
    allInputs = inputs;
    allResults = results;
    inputs.resize(inputs.size() - count);
    results.resize(results.size() - count);
    for (size_t i = 0; i < count; ++i) {
      const Input &input = allInputs[inputs.size() + i];
      const Result &result = allResults[results.size() + i];
      const auto &value = *program.variables()->Get(i)->initial_value();
      require(input.type == result.type && size_t(input.type.bytes()) == value.size(),
              "a variable has several types");
      require(!input.donated, "a variable is donated");
      variables->add(input.type, std::as_bytes(std::span(value.data(), value.size())));
    }
  }
};

Program::Program(Buffer image, const LoadOptions &options) : loaded(std::make_shared<Loaded>()) {
  const fb::Program &program = verifyImage(image, options);
  DelayFork delay; // The ops' tables are built at their first use.
  Schedule schedule;
  try {
    loaded->loadInputs(program);
    loaded->loadResults(program);
    loaded->loadVariables(program);
    schedule = makeSchedule(program, loaded->allInputs, loaded->allResults);
  } catch (const Error &error) {
    fail("the program is malformed: ", error.what());
  }
  loaded->ranks = int(program.ranks());
  std::memcpy(&loaded->checksum, image.data() + program.weights_offset() - sealBytes, sealBytes);

  // A mapped file could change under another program, and the system shares its pages anyway.
  bool ownsImage = image.isUnique() && !options.mmap;
  loaded->pieces = Pieces(std::move(image), schedule.operands);
  if (ownsImage)
    loaded->pieces.share();
  loaded->executor.emplace(program, std::move(schedule), loaded->pieces, loaded->allResults,
                           /*isTrusted=*/options.native);
  loaded->measureMemory(program);
  loaded->memoryLimit = options.maxMemory ? options.maxMemory : usableMemory();
  if (options.maxMemory)
    loaded->requireMemory();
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

void Program::save(const std::filesystem::path &path) const {
  std::vector<std::span<const std::byte>> spans;
  for (const Buffer &piece : pieces())
    spans.push_back(piece.span());
  writeFile(path, spans);
}

const std::vector<Input> &Program::inputs() const { return loaded->inputs; }
const std::vector<Result> &Program::results() const { return loaded->results; }
int Program::ranks() const { return loaded->ranks; }
const fb::Program &Program::flatbuffer() const { return *fb::GetProgram(pieces().front().data()); }
const std::vector<Buffer> &Program::pieces() const { return loaded->pieces.all(); }
const std::byte *Program::weightAt(uint64_t offset) const {
  return loaded->pieces.weightAt(offset);
}

void Program::shareVariables(const Program &other) const {
  require(loaded->variables->types() == other.loaded->variables->types(),
          "the model's variables have other shapes for these inputs than for earlier ones");
  loaded->variables = other.loaded->variables;
}

void Program::use(std::unique_ptr<Device> device) const { loaded->device = std::move(device); }

void Program::prepare() const {
  if (loaded->ranks > 1)
    requireRanks(loaded->ranks);
  loaded->requireMemory();
  loaded->executor->link();
}

std::vector<Tensor> Program::operator()(std::span<const Tensor> given,
                                        const Observer &observer) const {
  if (given.size() != inputs().size())
    fail("expected ", inputs().size(), " inputs, given ", given.size());
  std::vector<void *> data;
  for (size_t i = 0; i < given.size(); ++i) {
    inputs()[i].check(given[i].type);
    data.push_back(given[i].data());
  }
  prepare();
  std::vector<Tensor> tensors;
  for (const Result &result : results()) {
    if (result.inInput < 0)
      tensors.push_back(Tensor::allocate(result.type));
    else
      tensors.push_back({result.type, given[result.inInput].buffer});
    data.push_back(tensors.back().data());
  }
  run(data.data(), data.data() + given.size(), observer);
  return tensors;
}

void Program::runInto(void *const *inputs, void *const *results) const {
  run(inputs, results);
  for (size_t i = 0; i < loaded->results.size(); ++i) {
    const Result &result = loaded->results[i];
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
  bool hasState = !loaded->variables->types().empty() || loaded->device;
  if (!hasState) {
    loaded->execute(inputs, results, observer);
    return;
  }
  std::lock_guard lock(loaded->variables->turn);
  loaded->executeWithVariables(inputs, results, observer);
}

} // namespace tenon::runtime
