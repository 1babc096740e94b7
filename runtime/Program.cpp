#include "runtime/Program.h"

#include "runtime/Executor.h"
#include "runtime/Files.h"

#include <cstring>

namespace tenon::runtime {
namespace {

/// Looks at the version alone, since a later one may hold what this verifier does not know.
void requireKnownVersion(const uint8_t *bytes, size_t size) {
  flatbuffers::Verifier verifier(bytes, size);
  const auto *root = reinterpret_cast<const flatbuffers::Table *>(bytes + verifier.VerifyOffset(0));
  require(reinterpret_cast<const uint8_t *>(root) != bytes && root->VerifyTableStart(verifier) &&
              root->VerifyField<uint32_t>(verifier, fb::Program::VT_VERSION, sizeof(uint32_t)),
          "the file is truncated or damaged: it has no root table");
  uint32_t version = fb::GetProgram(bytes)->version(), last = uint32_t(fb::Version::MAX);
  if (version == 0 || version > last)
    fail("the file has format version ", version, ", but this Tenon reads versions 1 to ", last);
}

const fb::Program &verify(const Buffer &image) {
  require(Program::isImage(image.span()), "not a .tenon file: it lacks the identifier TNON");
  const auto *bytes = reinterpret_cast<const uint8_t *>(image.data());
  size_t size = std::min<size_t>(image.size(), FLATBUFFERS_MAX_BUFFER_SIZE - 1);
  requireKnownVersion(bytes, size);
  // A table takes at least four bytes, unless it is shared to make the walk exponential.
  flatbuffers::Verifier verifier(bytes, size, /*max_depth=*/1024, /*max_tables=*/size / 2);
  require(fb::VerifyProgramBuffer(verifier),
          "the file is truncated or damaged: its FlatBuffer is malformed");
  const fb::Program &program = *fb::GetProgram(bytes);
  uint64_t offset = program.weights_offset(), length = program.weights_bytes();
  if (offset > image.size() || length != image.size() - offset)
    fail("the file is truncated or damaged: it has ", image.size(), " bytes, but should have ",
         offset + length);
  require(offset % 64 == 0, "the file is damaged: its weights are misaligned");
  return program;
}

} // namespace

void Input::check(const TensorType &given) const {
  if (given != type)
    fail("argument ", label, name.empty() ? "" : " (" + name + ")", ": expected ", type.str(),
         ", given ", given.str());
}

struct Program::Loaded {
  Buffer image;
  /// The caller's, and the executor's, which go on with the variables.
  std::vector<Input> inputs, allInputs;
  std::vector<Result> results, allResults;
  std::optional<Executor> executor;

  struct Variable {
    Buffer now, next;
  };
  std::vector<Variable> variables;
  std::mutex updating;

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
      variables.push_back({Buffer::allocate(value.size()), Buffer::allocate(value.size())});
      std::memcpy(variables.back().now.data(), value.data(), value.size());
    }
  }
};

Program::Program(Buffer image) : loaded(std::make_shared<Loaded>()) {
  loaded->image = std::move(image);
  const fb::Program &program = verify(loaded->image);
  try {
    for (const fb::Input *input : *program.inputs())
      loaded->inputs.push_back({readType(*input), "arg" + std::to_string(input->position()),
                                flatbuffers::GetString(input->name()), input->donated()});
    for (const fb::Result *result : *program.results()) {
      TensorType type = readType(*result);
      int64_t host = result->in_input();
      require(host < 0 || (host < std::ssize(inputs()) && inputs()[host].donated &&
                           inputs()[host].type.bytes() == type.bytes()),
              "a result lies in an input that is not donated, or not of its size");
      loaded->results.push_back({type, flatbuffers::GetString(result->name()), int(host)});
    }
    loaded->loadVariables(program);
    loaded->executor.emplace(program, loaded->image.data() + program.weights_offset(),
                             loaded->allInputs, loaded->allResults);
  } catch (const Error &error) {
    fail("the program is malformed: ", error.what());
  }
}

Program Program::load(const std::filesystem::path &path) {
  Buffer image = Buffer::map(path);
  return naming(path.string(), [&] { return Program(image); });
}

bool Program::isImage(std::span<const std::byte> bytes) {
  return bytes.size() >= 8 && fb::ProgramBufferHasIdentifier(bytes.data());
}

void Program::save(const std::filesystem::path &path) const {
  writeFile(path, std::array{loaded->image.span()});
}

const std::vector<Input> &Program::inputs() const { return loaded->inputs; }
const std::vector<Result> &Program::results() const { return loaded->results; }
const fb::Program &Program::flatbuffer() const { return *fb::GetProgram(loaded->image.data()); }

void Program::prepare() const { loaded->executor->link(); }

std::vector<Tensor> Program::operator()(std::span<const Tensor> given) const {
  if (given.size() != inputs().size())
    fail("expected ", inputs().size(), " inputs, given ", given.size());
  std::vector<void *> data;
  for (size_t i = 0; i < given.size(); ++i) {
    inputs()[i].check(given[i].type);
    data.push_back(given[i].data());
  }
  std::vector<Tensor> tensors;
  for (const Result &result : results()) {
    tensors.push_back(result.inInput < 0 ? Tensor::allocate(result.type)
                                         : Tensor{result.type, given[result.inInput].buffer});
    data.push_back(tensors.back().data());
  }
  run(data.data(), data.data() + given.size());
  return tensors;
}

void Program::run(void *const *inputs, void *const *results, const Observer &observer) const {
  if (loaded->variables.empty())
    return loaded->executor->run(inputs, results, observer);
  std::lock_guard lock(loaded->updating);
  std::vector allInputs(inputs, inputs + loaded->inputs.size());
  std::vector allResults(results, results + loaded->results.size());
  for (auto &[now, next] : loaded->variables) {
    allInputs.push_back(now.data());
    allResults.push_back(next.data());
  }
  loaded->executor->run(allInputs.data(), allResults.data(), observer);
  size_t index = loaded->results.size();
  for (auto &[now, next] : loaded->variables) {
    if (int host = loaded->allResults[index++].inInput; host >= 0)
      std::memcpy(next.data(), inputs[host], next.size());
    std::swap(now, next);
  }
}

} // namespace tenon::runtime
