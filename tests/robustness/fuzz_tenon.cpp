// Loads and runs programs as `--no-native` does. Each is given a valid checksum first, as a forger
// would, so that the verifier behind it is what is tested.
#include "base/Interrupt.h"
#include "format/program_generated.h"
#include "runtime/Program.h"
#include "tests/robustness/Fuzz.h"
#include "tests/robustness/Programs.h"

using namespace tenon;
using namespace tenon::runtime;

namespace {

/// The file that `start` is the FlatBuffer of, so that no mutation is spent on its padding.
Buffer complete(const Buffer &start) {
  constexpr uint64_t largest = 1 << 16;
  const auto *bytes = reinterpret_cast<const uint8_t *>(start.data());
  flatbuffers::Verifier verifier(bytes, start.size());
  const auto *root = reinterpret_cast<const flatbuffers::Table *>(bytes + verifier.VerifyOffset(0));
  auto field = [&](flatbuffers::voffset_t which) {
    return root->VerifyField<uint64_t>(verifier, which, 8) ? root->GetField<uint64_t>(which, 0)
                                                           : largest;
  };
  if (!root->VerifyTableStart(verifier))
    return start;
  uint64_t head = field(fb::Program::VT_WEIGHTS_OFFSET),
           weights = field(fb::Program::VT_WEIGHTS_BYTES);
  if (head < sealBytes || head >= largest || weights >= largest)
    return start;
  std::vector file(start.span().begin(), start.span().end());
  file.resize(head + weights);
  seal({file.data(), head});
  return Buffer::copyOf(file);
}

void run(const Program &program, uint64_t seed) {
  std::vector<Tensor> inputs;
  for (const Input &input : program.inputs()) {
    const Tensor &tensor = inputs.emplace_back(Tensor::allocate(input.type));
    for (std::byte &byte : std::span(tensor.data(), tensor.type.bytes()))
      byte = std::byte((seed = seed * 6364136223846793005 + 1) >> 56);
  }
  int commands = 0;
  auto count = [&](const fb::Command &, void *const *) { require(++commands < 200, "enough"); };
  for (const Tensor &result : program(inputs, count))
    touch(result);
}

} // namespace

extern "C" int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
  // A valid program may loop for ever, and take a time cubic in its memory.
  setInterruptCheck([] { return true; });
  constexpr uint64_t maxMemory = 24 << 10;
  return attempt(data, size, [](const Buffer &start) {
    Buffer file = complete(start);
    uint64_t seed = checksumOf(file.span());
    Program program(file, {.native = false, .maxMemory = file.size() + maxMemory});
    Program sized = atSeededSizes(program, seed, /*limit=*/9);
    sized.prepare();
    run(sized, seed);
  });
}
