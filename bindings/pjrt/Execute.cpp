// Runs a program on JAX's arrays. The program takes and gives whole, row-major tensors. So an
// argument that is sharded or laid out otherwise is first put together, and such a result is cut
// up.
#include "base/Interrupt.h"
#include "bindings/pjrt/Executables.h"
#include "bindings/pjrt/Profiler.h"
#include "runtime/ranks/Threads.h"

using namespace tenon::runtime;

namespace tenon::pjrt {
namespace {

/// Where a device's shard begins in the whole, in bytes.
int64_t offsetOfShard(const Slot &slot, size_t device) {
  if (slot.isWhole())
    return 0;
  Dims strides = stridesOf(slot.whole);
  int64_t offset = 0, tile = slot.tileOfDevice[device];
  for (size_t dim = slot.tiles.size(); dim-- > 0; tile /= slot.tiles[dim])
    offset += tile % slot.tiles[dim] * slot.shard.shape[dim] * strides[dim];
  return offset;
}

/// One call. Each rank of the program has a list of its inputs and then its results.
class Call {
public:
  explicit Call(PJRT_LoadedExecutable_Execute_Args &a)
      : a(a), compiled(*a.executable->compiled), program(compiled.program),
        tensorsOfRank(program.ranks()) {
    size_t parameterCount = compiled.parameters.all.size();
    if (a.num_devices != compiled.devices.size() || a.num_args != parameterCount)
      fail("expected ", parameterCount, " arrays on ", compiled.devices.size(), " devices, given ",
           a.num_args, " on ", a.num_devices);
  }

  void execute() {
    for (size_t index = 0; index < a.num_args; ++index)
      addInput(index);
    for (std::vector<Buffer> &tensors : tensorsOfRank)
      for (const Result &result : program.results())
        tensors.push_back(result.inInput < 0 ? Buffer::recycle(result.type.bytes()) : Buffer());
    for (size_t index = 0; index < a.num_args; ++index)
      takeIfDonated(index);

    bool hasFinished = run();
    for (size_t device = 0; device < a.num_devices; ++device) {
      PJRT_Buffer **output = a.output_lists[device];
      for (const Slot &slot : compiled.results.all) {
        *output = resultOn(device, slot);
        if (!hasFinished && !slot.isToken)
          (*output)->drop("its computation was interrupted");
        ++output;
      }
      if (a.device_complete_events)
        a.device_complete_events[device] = readyEvent();
    }
  }

private:
  void addInput(size_t index) {
    const Slot &slot = compiled.parameters.all[index];
    if (slot.isToken)
      return;
    for (size_t device = 0; device < a.num_devices; ++device)
      if (const TensorType &given = a.argument_lists[device][index]->type; given != slot.shard)
        fail("argument ", index, ": expected ", slot.shard.str(), ", given ", given.str());

    // The ranks share a tensor that is put together from shards.
    Buffer joined = slot.isWhole() ? Buffer() : join(slot, index, 0, a.num_devices);
    for (size_t rank = 0; rank < tensorsOfRank.size(); ++rank) {
      PJRT_Buffer &own = *a.argument_lists[rank][index];
      if (!slot.isWhole())
        tensorsOfRank[rank].push_back(joined);
      else if (own.minorToMajor.empty())
        tensorsOfRank[rank].push_back(own.share());
      else
        tensorsOfRank[rank].push_back(join(slot, index, rank, rank + 1));
    }
  }

  /// The whole of an argument, from the devices in [begin, end).
  Buffer join(const Slot &slot, size_t index, size_t begin, size_t end) const {
    Buffer whole = Buffer::recycle(slot.whole.bytes());
    for (size_t device = begin; device < end; ++device) {
      PJRT_Buffer &shard = *a.argument_lists[device][index];
      copyArray(shard.type, shard.share().data(), stridesOf(shard.type, shard.minorToMajor),
                whole.data() + offsetOfShard(slot, device), stridesOf(slot.whole));
    }
    return whole;
  }

  void takeIfDonated(size_t index) {
    const Slot &slot = compiled.parameters.all[index];
    if (slot.isToken || !program.inputs()[slot.number].donated)
      return;
    std::span kept(a.options->non_donatable_input_indices,
                   a.options->num_non_donatable_input_indices);
    if (std::ranges::find(kept, int64_t(index)) == kept.end())
      for (size_t device = 0; device < a.num_devices; ++device)
        a.argument_lists[device][index]->drop("it was donated");
    for (std::vector<Buffer> &tensors : tensorsOfRank)
      if (Buffer &input = tensors[slot.number]; !input.isUnique())
        input = Buffer::copyOf(input.span());
  }

  /// False if it is interrupted.
  bool run() const {
    try {
      runOnThreads(program.ranks(), [this](int rank) { runRank(rank); });
    } catch (const Error &error) {
      // An error of JAX's would overtake the KeyboardInterrupt that Python is about to raise.
      if (error.what() != std::string_view(interruptedMessage))
        throw;
      return false;
    }
    return true;
  }

  void runRank(int rank) const {
    std::vector<void *> data(tensorsOfRank[rank].size());
    std::ranges::transform(tensorsOfRank[rank], data.begin(), &Buffer::data);
    program.run(data.data(), data.data() + program.inputs().size(),
                profilingObserver(compiled.devices[rank]->description.id));
  }

  PJRT_Buffer *resultOn(size_t device, const Slot &slot) const {
    PJRT_Device *owner = a.execute_device ? a.execute_device : compiled.devices[device];
    PJRT_Memory *memory = owner->memories[slot.memory];
    if (slot.isToken)
      return makeToken(memory);
    // A program of one rank computes the results of all devices.
    const std::vector<Buffer> &tensors = tensorsOfRank[program.ranks() > 1 ? device : 0];
    int input = program.results()[slot.number].inInput;
    const Buffer &whole = tensors[input < 0 ? program.inputs().size() + slot.number : input];
    if (slot.isWhole() && slot.minorToMajor.empty())
      return new PJRT_Buffer({slot.whole, whole}, memory);
    Tensor shard{slot.shard, Buffer::recycle(slot.shard.bytes())};
    copyArray(slot.shard, whole.data() + offsetOfShard(slot, device), stridesOf(slot.whole),
              shard.data(), stridesOf(slot.shard, slot.minorToMajor));
    return new PJRT_Buffer(shard, memory, slot.minorToMajor);
  }

  PJRT_LoadedExecutable_Execute_Args &a;
  const Compiled &compiled;
  const Program &program;
  std::vector<std::vector<Buffer>> tensorsOfRank;
};

} // namespace

void defineExecute(PJRT_Api &api) {
  define(api.PJRT_LoadedExecutable_Execute, [](auto &a) { Call(a).execute(); });
}

} // namespace tenon::pjrt
