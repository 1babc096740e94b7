#include "devices/tenstorrent/Tenstorrent.h"

#include "devices/tenstorrent/Placement.h"
#include "devices/tenstorrent/Worker.h"
#include "runtime/Commands.h"
#include "runtime/Sizes.h"

#include <map>
#include <set>

namespace tenon::device {

using namespace runtime;
using nlohmann::json;

namespace {

/// Keeps track of which tensors the device holds, and which of those the host lacks.
class Tenstorrent : public Device {
public:
  Tenstorrent(const fb::Program &program, const Disabled &disabled)
      : program(program), worker(Worker::get()), setup{worker->release(), disabled} {
    Offsets live;
    plan(*program.body(), live, /*mayRepeat=*/false);
  }

  Release release() const { return setup.release; }

  ~Tenstorrent() override {
    for (const auto &[key, id] : weights)
      dead.push_back(id);
    flush();
  }

  bool run(const fb::Command &command, void *const *buffers) override {
    // A composite has no step if its body is to run.
    if (!steps.contains(&command))
      return false;
    const Step &step = steps.at(&command);
    try {
      if (!worker->isAlive())
        restart();
      if (step.expression.empty())
        leaveToHost(command, buffers);
      else
        compute(step, command, buffers);
    } catch (const Error &error) {
      fail(step.name, " from ", flatbuffers::GetString(command.location()),
           ", on the device: ", error.what());
    }
    for (size_t input : step.lastReads)
      forget(buffers[input], 1);
    return !step.expression.empty();
  }

  void finish(bool succeeded) override {
    std::ranges::copy(std::exchange(forOneRun, {}), std::back_inserter(dead));
    std::map<std::byte *, Held> all = std::exchange(held, {});
    for (auto &[address, tensor] : all) {
      if (succeeded && tensor.isCallers)
        download(address, tensor);
      dead.push_back(tensor.id);
    }
    flush();
  }

private:
  using Offsets = std::set<uint64_t>;

  struct Step {
    std::string name, expression; // The latter is empty if the host runs the command.
    std::vector<TensorType> inputs = {};
    /// The inputs that nothing reads afterwards.
    std::vector<size_t> lastReads = {};
  };

  /// A tensor on the device. `isOnHost` if the host's copy is up to date, and `isCallers` if that
  /// copy is a result or an input.
  struct Held {
    int64_t id;
    TensorType type;
    bool isOnHost, isCallers;
  };

  const fb::Tensor &tensor(uint32_t number) const { return *program.tensors()->Get(number); }

  /// Backwards, so that `live` holds the tensors of the arena that are yet to be read.
  void plan(const fb::Block &block, Offsets &live, bool mayRepeat) {
    std::vector<Call> calls;
    forEachCall(block, program, setup, [&](const Call &call) { calls.push_back(call); });
    for (size_t left = calls.size(); left > 0; --left) {
      const Call &call = calls[left - 1];
      const fb::Command &command = call.command;
      Step &step = steps[&command];
      step.name = call.function.empty() ? fb::EnumNameOp(command.op_type()) : call.function;
      if (call.declinedBecause.empty())
        step.expression = call.expression();
      step.inputs = call.inputs;
      Offsets written;
      for (uint32_t number : *command.outputs())
        if (tensor(number).space() == fb::Space::Arena && !mayRepeat) {
          written.insert(tensor(number).offset());
          live.erase(tensor(number).offset());
        }
      if (!command.op_as_CompositeOp())
        for (const fb::Block *inner : blocksOf(command))
          plan(*inner, live, /*mayRepeat=*/true);
      for (size_t i = 0; i < command.inputs()->size(); ++i) {
        const fb::Tensor &input = tensor(command.inputs()->Get(i));
        if (input.space() != fb::Space::Arena)
          continue;
        bool isReadLater = live.contains(input.offset());
        live.insert(input.offset());
        if (!isReadLater && !mayRepeat && !written.contains(input.offset()))
          step.lastReads.push_back(i);
      }
    }
  }

  static json describe(const TensorType &type) {
    return {{"dtype", info(type.element).numpy}, {"shape", type.shape}};
  }

  /// Tensors are freed with the next request.
  void ask(json request, std::span<const std::byte> sent = {}, std::span<std::byte> received = {}) {
    request["free"] = std::exchange(dead, {});
    worker->ask(request, sent, received);
  }

  void flush() {
    try {
      ask({{"do", "nothing"}});
    } catch (const Error &) { // NOLINT(bugprone-empty-catch): a dead worker holds nothing.
    }
  }

  void restart() {
    require(held.empty(), "TT-NN's process has ended");
    worker = Worker::get();
    weights.clear();
    dead.clear();
  }

  int64_t upload(const std::byte *address, const TensorType &type) {
    int64_t id = worker->newId();
    ask({{"do", "upload"}, {"id", id}, {"type", describe(type)}, {"bytes", type.bytes()}},
        {address, type.bytes()});
    return id;
  }

  void download(std::byte *address, Held &tensor) {
    if (tensor.isOnHost)
      return;
    tensor.isOnHost = true;
    ask({{"do", "download"}, {"id", tensor.id}, {"type", describe(tensor.type)}}, {},
        {address, tensor.type.bytes()});
  }

  /// Drops what lies in these bytes, which are dead or about to be written.
  void forget(void *start, size_t bytes) {
    auto *begin = static_cast<std::byte *>(start);
    std::erase_if(held, [&](const auto &entry) {
      bool overlaps =
          bytes && entry.first < begin + bytes && begin < entry.first + entry.second.type.bytes();
      if (overlaps)
        dead.push_back(entry.second.id);
      return overlaps;
    });
  }

  int64_t onDevice(const fb::Tensor &input, const TensorType &type, std::byte *address) {
    if (input.space() == fb::Space::Weights) {
      std::pair key(address, type.str());
      if (!weights.contains(key))
        weights[key] = upload(address, type);
      return weights[key];
    }
    // The caller may give two inputs that start at one address.
    if (auto found = held.find(address);
        found != held.end() && found->second.isOnHost &&
        (found->second.type.element != type.element || found->second.type.size() != type.size()))
      return forOneRun.emplace_back(upload(address, type));
    if (!held.contains(address))
      held[address] = {upload(address, type), type, true, false};
    return held[address].id;
  }

  void compute(const Step &step, const fb::Command &command, void *const *buffers) {
    json operands = json::array();
    for (size_t i = 0; i < step.inputs.size(); ++i) {
      auto *address = static_cast<std::byte *>(*buffers++);
      int64_t id = onDevice(tensor(command.inputs()->Get(i)), step.inputs[i], address);
      operands.push_back({id, step.inputs[i].shape});
    }
    const fb::Tensor &output = tensor(command.outputs()->Get(0));
    Held result{worker->newId(), readType(output), false, output.space() != fb::Space::Arena};
    ask({{"do", "compute"},
         {"id", result.id},
         {"expression", step.expression},
         {"workarounds", setup.workaroundNames()},
         {"operands", operands}});
    forget(*buffers, result.type.bytes());
    held[static_cast<std::byte *>(*buffers)] = result;
  }

  void leaveToHost(const fb::Command &command, void *const *buffers) {
    for (uint32_t number : *command.inputs()) {
      auto *address = static_cast<std::byte *>(*buffers++);
      auto found = held.find(address);
      if (found != held.end() && readType(tensor(number)).size() > 0)
        download(address, found->second);
    }
    for (uint32_t number : *command.outputs())
      forget(*buffers++, readType(tensor(number)).bytes());
  }

  const fb::Program &program;
  std::map<const fb::Command *, Step> steps;
  std::shared_ptr<Worker> worker;
  Setup setup;
  std::map<std::byte *, Held> held;
  std::map<std::pair<std::byte *, std::string>, int64_t> weights;
  std::vector<int64_t> forOneRun, dead;
};

} // namespace

std::string attach(const Program &program, std::string_view name, const Disabled &disabled) {
  requireKnown(disabled);
  if (name == "cpu") {
    require(disabled.empty(), "workarounds are only for the tenstorrent device");
    return "";
  }
  if (name != "tenstorrent")
    fail("unknown device `", name, "`; the devices are cpu and tenstorrent");
  if (flatbuffers::GetString(program.flatbuffer().target()) != "ttnn" ||
      program.flatbuffer().symbols())
    fail("the program was compiled for the CPU; compile its model with --target ttnn");
  auto device = std::make_unique<Tenstorrent>(program.flatbuffer(), disabled);
  std::string warning = warningAbout(device->release());
  program.use(std::move(device));
  static std::atomic<bool> hasWarned = false;
  return warning.empty() || hasWarned.exchange(true) ? "" : warning;
}

Setup chooseSetup(const std::string &release, const Disabled &disabled) {
  requireKnown(disabled);
  if (!release.empty())
    return {Release::parse(release), disabled};
  const char *python = std::getenv("TENON_TTNN_PYTHON");
  if (!python || !*python)
    return {testedReleases.back(), disabled};
  std::optional<Release> installed = Worker::installedRelease();
  if (!installed)
    fail("TENON_TTNN_PYTHON is ", python, ", which has no ttnn package");
  return {*installed, disabled};
}

} // namespace tenon::device
